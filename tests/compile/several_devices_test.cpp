// Transfers and recordings, on devices that need no driver.

#include <gtest/gtest.h>

#include <array>

#include "compile/launches.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/partial_device.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

using X = const Tensor&;

class SeveralDevices : public testing::Test {
 protected:
  PartialDevice a_{{}, cpu(), "a"};
  PartialDevice b_{{}, reference(), "b"};
};

TEST_F(SeveralDevices, ShareAProgram) {
  const auto function = [&](X x) {
    const Tensor there = to(transpose(x + x), b_);
    return to(to(there + there, cpu()) * 10, reference()) + to(x, reference());
  };
  Program program = compile(function, empty({2, 2}, DType::f32, a_));
  for (const Tensor& result : {program(counting({2, 2}, a_)), function(counting({2, 2}, a_))}) {
    EXPECT_EQ(&result.device(), &reference());
    EXPECT_EQ(to_floats(result), (Floats{0, 81, 42, 123}));
  }
  EXPECT_NE(program.describe().find("to(f32[2, 2]) -> f32[2, 2] from a to b\n"), std::string::npos);
  EXPECT_TRUE(throws<DeviceError>([&] { program(counting({2, 2}, b_)); }, {"input 0"}));
}

TEST_F(SeveralDevices, MoveACapturedTensorAtEachRun) {
  const Tensor gain = vector_of({1}, a_);
  Program program = compile([&](X x) { return x * to(gain, b_); }, vector_of({0}, b_));
  copy(vector_of({5}, a_), gain);
  EXPECT_EQ(to_floats(program(vector_of({2}, b_))), Floats{10});
}

TEST_F(SeveralDevices, RefuseAValueThatEscapedItsTrace) {
  Tensor escaped;
  compile([&](X x) { return escaped = x + x; }, vector_of({0}, a_));
  EXPECT_TRUE(throws<ValueError>([&] { to(escaped, b_); }, {"traced"}));
}

TEST_F(SeveralDevices, PassOnMoreThanTheHostStagesAtOnce) {
  const Tensor x = arange(0, 5'000'001, 1, DType::i32, a_);
  EXPECT_TRUE(to_bytes(to(x, b_)) == to_bytes(x));
}

TEST_F(SeveralDevices, RepackAWeight) {
  const Tensor plain = quantize(noise({37, 64}, 1), DType::q4_0);
  const Tensor packed = pack(to(plain, a_));
  Program program = compile([&](X weight) { return contiguous(to(weight, b_)); }, packed);
  EXPECT_TRUE(to(packed, b_).is_packed());
  EXPECT_TRUE(same_bits(to(packed, b_), plain));
  EXPECT_TRUE(same_bits(program(packed), plain));
}

TEST_F(SeveralDevices, KeepLiveRowsSoThatMovedValuesCanStillMeet) {
  const Tensor count = indices({1}, a_);
  const Tensor rows = with_live_rows(indices({2, -1}, a_), count);
  const Tensor table = counting({3, 1}, b_);
  const auto function = [&](X some) {
    const Tensor sum = take_rows(table, to(some, b_)) + take_rows(table, to(some, b_));
    return to(sum, a_) + take_rows(to(table, a_), some);
  };
  Program program = compile(function, rows);
  EXPECT_EQ(to_floats(function(rows))[0], 6);
  EXPECT_EQ(to_floats(program(rows))[0], 6);

  const Tensor early = to(rows, b_);
  copy(indices({2}, a_), count);
  EXPECT_TRUE(throws<IndexError>([&] { program(rows); }));
  EXPECT_TRUE(throws<ValueError>([&] { take_rows(table, early) + to(with_live_rows(counting({2, 1}, a_), count), b_); },
                                 {"live rows"}));
}

TEST_F(SeveralDevices, PassGradientsBackInAProgram) {
  const auto gradient = [&](X x) {
    Tape tape({x});
    const Tensor there = to(x, b_);
    return tape.gradients(to(sum(there * there), a_) + sum(x))[0];
  };
  const Tensor x = counting({4}, a_);
  EXPECT_EQ(to_floats(compile(gradient, x)(x)), (Floats{1, 3, 5, 7}));
}

TEST_F(SeveralDevices, ReportTheEarliestFaultAndLeaveNoneBehind) {
  const std::array<Device*, 3> devices = {&a_, &b_, &cpu()};
  const auto function = [&](X rows) {
    Tensor total = vector_of({0});
    for (int index = 0; index < 3; ++index) {
      const Tensor row = to(slice(rows, 0, index, index + 1), *devices[index]);
      total = total + to(take_rows(counting({3, 1}, *devices[index]), row), cpu());
    }
    return total;
  };
  Program program = compile(function, indices({0, 0, 0}));
  EXPECT_TRUE(throws<IndexError>([&] { program(indices({77, 88, 99})); }, {"77"}));
  EXPECT_EQ(to_floats(program(indices({0, 1, 2}))), Floats{3});
}

TEST(Recording, IsKeptThoughEachRunHasNewOperands) {
  PartialDevice device;
  Program program = compile([](X x) { return copy(x + x, x) + x; }, vector_of({0}, device));
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  for (int run = 0; run < 6; ++run) {
    results.push_back(program(inputs.emplace_back(filled({1}, static_cast<float>(run), device))));
  }
  EXPECT_EQ(device.recordings, 2);
  for (int run = 0; run < 6; ++run) {
    EXPECT_EQ(to_floats(inputs[run])[0], 2 * run);
    EXPECT_EQ(to_floats(results[run])[0], 4 * run);
  }

  const std::int64_t allocations = device.allocations;
  program.run_into({&inputs[1], 1}, {&results[2], 1});
  EXPECT_EQ(device.allocations, allocations);
  EXPECT_EQ(to_floats(results[2]), Floats{8});
}

TEST(Recording, UsesOperandsThatStayWhereTheyLie) {
  PartialDevice device;
  const std::array inputs = {counting({2}, device)};
  const std::array outputs = {counting({2}, device)};
  Program program = compile([](X x) { return x + x; }, inputs[0]);
  const std::int64_t allocations = device.allocations;
  for (int run = 0; run < 3; ++run) program.run_into(inputs, outputs);
  EXPECT_EQ(device.recordings, 1);
  EXPECT_EQ(device.allocations, allocations);
}

TEST(Recording, IsKeptForOperandsWithOtherStrides) {
  PartialDevice device;
  Program program = compile([](X x) { return x + x; }, empty({2, 2}, DType::f32, device));
  const std::array outputs = {transpose(empty({2, 2}, DType::f32, device))};
  for (int run = 0; run < 3; ++run) program.run_into(std::array{transpose(counting({2, 2}, device))}, outputs);
  EXPECT_EQ(to_floats(outputs[0]), (Floats{0, 4, 2, 6}));
  EXPECT_EQ(to_floats(program(counting({2, 2}, device))), (Floats{0, 2, 4, 6}));
  EXPECT_EQ(device.recordings, 1);
}

}  // namespace
}  // namespace treadle::test
