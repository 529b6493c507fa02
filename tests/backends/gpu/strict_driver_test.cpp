// The other tests prove something only if the strict driver catches what it claims to.

#include <functional>

#include "backends/gpu/strict_device.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using Strictness = NeedsOpenCl;
using gpu::Region;

constexpr std::int64_t kPoison = -1;

void put(gpu::Driver& driver, Region place, std::int64_t value) {
  driver.upload(std::as_bytes(std::span(&value, 1)), place);
}

std::int64_t get(gpu::Driver& driver, Region place) {
  std::int64_t value = 0;
  driver.download(place, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

TEST_F(Strictness, RefusesAllButLaunchesAndCopiesDuringACapture) {
  const BareDriver driver;
  const auto memory = driver->allocate(16);
  const auto event = driver->make_event();
  const Region place{memory.get(), 0};
  const std::function<void()> calls[] = {[&] { driver->allocate(8); },    [&] { driver->compile(""); },
                                         [&] { put(*driver, place, 1); }, [&] { get(*driver, place); },
                                         [&] { driver->finish(); },       [&] { driver->wait(*event); }};
  put(*driver, place, 7);
  driver->begin_capture();
  for (const auto& call : calls) EXPECT_TRUE(throws<DeviceError>(call, {"during a capture"}));
  driver->copy(place, place + 8, 8);
  const auto capture = driver->end_capture();
  EXPECT_EQ(driver.take_breaches().size(), std::size(calls));
  EXPECT_EQ(get(*driver, place + 8), kPoison);
  capture->replay();
  EXPECT_EQ(get(*driver, place + 8), 7);
}

TEST_F(Strictness, RefusesAReplayOverReleasedMemory) {
  const BareDriver driver;
  auto memory = driver->allocate(16);
  driver->begin_capture();
  driver->copy({memory.get(), 0}, {memory.get(), 8}, 8);
  const auto capture = driver->end_capture();
  memory = nullptr;
  EXPECT_TRUE(throws<DeviceError>([&] { capture->replay(); }, {"released"}));
  EXPECT_EQ(driver.take_breaches().size(), 1);
}

TEST_F(Strictness, GivesAPeerStaleOrCorruptDataWhenItShould) {
  const auto copied = [](bool waits, bool corrupts) {
    const BareDriver source({.haste = 0});
    const BareDriver destination({.name = "strict:1", .haste = 0});
    destination.state().ignores_waits = !waits;
    destination.state().corrupts_peer_copies = corrupts;
    const auto from = source->allocate(8);
    const auto to = destination->allocate(8);
    const auto written = source->make_event();
    put(*source, {from.get(), 0}, 7);
    source->signal(*written);
    put(*source, {from.get(), 0}, 8);
    destination->wait(*written);
    destination->copy_from(*source, {from.get(), 0}, {to.get(), 0}, 8);
    return get(*destination, {to.get(), 0});
  };
  EXPECT_EQ(copied(true, false), 7);
  EXPECT_EQ(copied(false, false), kPoison);
  EXPECT_NE(copied(true, true), 7);
}

TEST_F(Strictness, GuardsThePagesOfVirtualMemory) {
  const BareDriver driver({.haste = 0, .has_virtual_memory = true});
  const auto range = driver->reserve(2 * StrictOptions::kPageBytes);
  const Region place{range.get(), StrictOptions::kPageBytes};
  EXPECT_TRUE(throws<DeviceError>([&] { put(*driver, place, 7); }, {"not mapped"}));
  range->map(1);
  put(*driver, place, 7);
  EXPECT_TRUE(throws<DeviceError>([&] { range->unmap(1); }, {"queued work"}));
  EXPECT_EQ(get(*driver, place), 7);
  range->unmap(1);
  EXPECT_EQ(driver.state().live.bytes, 0);
  range->map(1);
  EXPECT_EQ(get(*driver, place), kPoison);
  EXPECT_EQ(driver.take_breaches().size(), 2);
}

TEST_F(Strictness, StillComputes) {
  const StrictDevice device;
  const Tensor x = counting({2, 3}, *device);
  Program program = compile([](const Tensor& input) { return contiguous(transpose(input)); }, x);
  EXPECT_EQ(to_floats(program(x)), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(device.state().calls.replays, 1);
}

}  // namespace
}  // namespace treadle::test
