#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace treadle::jinja {

// A template comes with a downloaded model, so all that it can consume is bounded. docs/templates.md lists these.
inline constexpr std::size_t kMaxSourceBytes = 1 << 20;
inline constexpr int kMaxSyntaxNesting = 64;
inline constexpr int kMaxValueNesting = 128;
inline constexpr int kMaxEvaluationDepth = 600;
inline constexpr std::size_t kMaxSteps = 30'000'000;
inline constexpr std::size_t kMaxStringBytes = 16 << 20;
inline constexpr std::size_t kMaxItems = 1 << 20;
inline constexpr std::size_t kMaxRangeItems = 100'000;
inline constexpr std::size_t kMaxMemoryBytes = 256 << 20;

/// Meters the work and the memory of the current thread while it lives. Past a limit, the call that asks for more
/// throws a LimitError. With no budget, as in parsing, nothing is counted.
class Budget {
 public:
  Budget();
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  static void spend(std::size_t steps = 1);
  /// For copying, comparing or scanning memory.
  static void spend_on_bytes(std::size_t bytes) { spend(1 + (bytes / 16)); }

  static void claim(std::size_t bytes);
  static void release(std::size_t bytes) noexcept;

  /// One step and one level of recursion, for as long as it lives.
  class Descent {
   public:
    Descent();
    ~Descent();
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
  };

 private:
  std::size_t steps_ = 0;
  std::size_t bytes_ = 0;
  int depth_ = 0;
};

/// An allocator that draws on the budget. What it allocates under a budget must be freed before that budget ends.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class Other>
  explicit Metered(const Metered<Other>& /*unused*/) {}

  T* allocate(std::size_t count) {
    Budget::claim(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) noexcept {
    Budget::release(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }

  bool operator==(const Metered&) const = default;
};

template <class T>
using MeteredVector = std::vector<T, Metered<T>>;

template <class T, class... Args>
std::shared_ptr<T> make_metered(Args&&... args) {
  return std::allocate_shared<T>(Metered<T>(), std::forward<Args>(args)...);
}

}  // namespace treadle::jinja
