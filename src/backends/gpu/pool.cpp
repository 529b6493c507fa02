#include "backends/gpu/pool.h"

namespace treadle::gpu {
namespace {

/// Keeps nothing, so that a memory checker sees the ends of each buffer.
class NoPool final : public Pool {
 public:
  explicit NoPool(Driver& driver) : driver_(driver) {}

  Region take(std::int64_t bytes) override { return {driver_.allocate(bytes).release(), 0}; }
  void give_back(Region region, std::int64_t /*bytes*/) noexcept override { delete region.memory; }

 private:
  Driver& driver_;
};

}  // namespace

std::unique_ptr<Pool> make_pool(Driver& driver, const Settings& /*settings*/) {
  return std::make_unique<NoPool>(driver);
}

}  // namespace treadle::gpu
