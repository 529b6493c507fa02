#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "backends/gpu/gemm.h"
#include "backends/gpu/source.h"
#include "base/sizes.h"

namespace treadle::gpu {

/// Memory that a command works on, named before any address is known.
struct Operand {
  enum class Kind : std::uint8_t { absent, input, output, scratch, table };

  Kind kind = Kind::absent;
  int index = 0;
  std::int64_t offset = 0;

  Operand operator+(std::int64_t bytes) const { return {kind, index, offset + bytes}; }
};

/// A negative index gives an absent operand.
inline Operand input(int index) { return index < 0 ? Operand{} : Operand{Operand::Kind::input, index}; }
inline Operand output(int index) { return index < 0 ? Operand{} : Operand{Operand::Kind::output, index}; }

/// How a device runs one node, as plain data. Writing one touches no device, and no code of an op runs at a launch, so
/// nothing that an op does can break a capture.
class Recipe {
 public:
  struct Launch {
    Variant variant;
    std::string kernel;
    std::int64_t groups;
    std::vector<Operand> operands;
    std::vector<std::byte> call;
  };

  struct Copy {
    Operand source;
    Operand destination;
    std::int64_t bytes;
  };

  struct Multiply {
    Gemm gemm;
    Operand left;
    Operand right;
    Operand result;
  };

  using Command = std::variant<Launch, Copy, Multiply>;

  explicit Recipe(const Target& target) : target_(target) {}

  const Target& target() const { return target_; }

  /// Memory of unspecified content, aligned to 64 bytes, that lasts through this node's commands.
  Operand scratch(std::int64_t bytes);

  /// Constants, which are uploaded in the prepare step.
  Operand table(std::span<const std::byte> bytes);

  /// Runs `groups` groups of a kernel whose parameters are the operands and then CALL(Call).
  template <class Call>
  void launch(Variant variant, std::string_view kernel, std::int64_t groups, std::vector<Operand> operands,
              const Call& call) {
    static_assert(std::is_trivially_copyable_v<Call>);
    add_launch({std::move(variant), std::string(kernel), groups, std::move(operands)},
               std::as_bytes(std::span(&call, 1)));
  }

  /// The driver's own copy, between ranges that do not overlap.
  void copy(Operand source, Operand destination, std::int64_t bytes);

  /// The vendor's own product, for a target with a BLAS.
  void multiply(const Gemm& gemm, Operand left, Operand right, Operand result) {
    commands_.emplace_back(Multiply{gemm, left, right, result});
  }

  /// Says why the node cannot run here. The commands are then ignored.
  void refuse(std::string reason) { refusal_ = std::move(reason); }

  const std::optional<std::string>& refusal() const { return refusal_; }
  const std::vector<Command>& commands() const { return commands_; }
  const std::vector<std::byte>& tables() const { return tables_; }
  std::int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  void add_launch(Launch launch, std::span<const std::byte> call);

  Target target_;
  std::optional<std::string> refusal_;
  std::vector<Command> commands_;
  std::vector<std::byte> tables_;
  std::int64_t scratch_bytes_ = 0;
};

/// The groups of the usual size that give each of `items` an item.
constexpr std::int64_t groups_for(std::int64_t items) { return ceil_divide(items, Variant::kGroupSize); }

}  // namespace treadle::gpu
