#include "backends/gpu/recipe.h"

#include "backends/gpu/driver.h"
#include "base/fail.h"

namespace treadle::gpu {
namespace {

constexpr std::int64_t kPartAlignment = 64;

}  // namespace

Operand Recipe::scratch(std::int64_t bytes) {
  const Operand part{Operand::Kind::scratch, 0, scratch_bytes_};
  scratch_bytes_ += round_up(bytes, kPartAlignment);
  return part;
}

Operand Recipe::table(std::span<const std::byte> bytes) {
  const Operand part{Operand::Kind::table, 0, std::ssize(tables_)};
  tables_.insert(tables_.end(), bytes.begin(), bytes.end());
  tables_.resize(round_up(std::ssize(tables_), kPartAlignment));
  return part;
}

void Recipe::add_launch(Launch launch, std::span<const std::byte> call) {
  // The count of live rows and the fault follow the operands.
  const std::size_t regions = launch.operands.size() + 2;
  if (regions > Dispatch::kMaxRegions || 16 * regions + call.size() + sizeof(Context) > Dispatch::kParameterBytes) {
    fail<DeviceError>("the kernel {} has more parameters than a device must take", launch.kernel);
  }
  launch.call.assign(call.begin(), call.end());
  if (launch.groups > 0) commands_.emplace_back(std::move(launch));
}

void Recipe::copy(Operand source, Operand destination, std::int64_t bytes) {
  if (bytes > 0) commands_.emplace_back(Copy{source, destination, bytes});
}

}  // namespace treadle::gpu
