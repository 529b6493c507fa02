#include "treadle/program.h"

#include <gtest/gtest.h>

#include <array>

#include "compile/launches.h"
#include "core/counters.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

Tensor twice(const Tensor& x) { return x + x; }

/// Has intermediate values, and mixes the elements of a square, so that writing a result over its input would show.
Tensor mix(const Tensor& x) { return twice(twice(x)) + transpose(x); }

TEST(Program, ReturnsResultsThatLaterRunsLeaveAlone) {
  Program program = compile(twice, empty({2}));
  const Tensor first = program(vector_of({1, 2}));
  EXPECT_EQ(to_floats(program(vector_of({3, 4}))), (Floats{6, 8}));
  EXPECT_EQ(to_floats(first), (Floats{2, 4}));
}

TEST(Program, OutlivesItsFunctionAndAllThatItCaptured) {
  const auto make = [] {
    const Tensor weight = pack(counting({2, 2}));
    const Floats bias = {10, 20};
    const std::vector<double> frequencies = {0.0};
    return compile(
        [&](const Tensor& x) {
          return rope(linear(x, weight) + vector_of(bias), rope_table(reshape(indices({3}), {}), frequencies, 2));
        },
        empty({1, 2}));
  };
  Program first = make();
  const std::vector<Tensor> reusing_the_heap(8, filled({2, 2}, -1));
  Program moved = std::move(first);
  EXPECT_EQ(to_floats(moved(filled({1, 2}, 1))), (Floats{22, 50}));
}

TEST(Program, SeesLaterWritesToWhatItCaptured) {
  const Tensor gain = vector_of({1});
  Program program = compile([&](const Tensor& x) { return x * gain; }, empty({1}));
  copy(vector_of({5}), gain);
  EXPECT_EQ(to_floats(program(vector_of({2}))), Floats{10});
}

TEST(Program, WritesInPlaceAtEachRunAndNotWhileTracing) {
  const Tensor total = vector_of({0});
  Program program = compile([&](const Tensor& x) { return copy(total + x, total); }, vector_of({100}));
  EXPECT_EQ(to_floats(total), Floats{0});
  const Tensor first = program(vector_of({1}));
  program(vector_of({2}));
  EXPECT_EQ(to_floats(total), Floats{3});
  EXPECT_EQ(to_floats(first), Floats{1});
}

TEST(Program, StartsEachRunFromTheConstantsThatItsFunctionMakes) {
  Program program = compile(
      [](const Tensor& x) {
        const Tensor sum = vector_of({1});
        return copy(sum + x, sum);
      },
      empty({1}));
  program(vector_of({5}));
  EXPECT_EQ(to_floats(program(vector_of({5}))), Floats{6});
}

TEST(Program, KeepsTheStorageOfAViewThatIsAResult) {
  const auto function = [](Tensors in) {
    const Tensor early = twice(in[0]);
    return std::vector{slice(early, 0, 1, 3), transpose(early), mix(mix(early)), in[0], early, early};
  };
  const std::array inputs = {counting({4, 4})};
  const std::vector<Tensor> expected = function(inputs);
  const std::vector<Tensor> results = Program(function, inputs).run(inputs);
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(same_bits(results[i], expected[i])) << i;
  EXPECT_FALSE(overlap(results[3], inputs[0]));
  EXPECT_FALSE(overlap(results[4], results[5]));
}

TEST(Program, TakesInputsWithOtherStridesThanItsExamples) {
  const Tensor x = counting({3, 3});
  const std::array views = {x, transpose(x), broadcast_to(counting({3}), {3, 3}), slice(counting({3, 6}), 1, 1, 6, 2)};
  for (const Tensor& example : views) {
    Program program = compile(mix, example);
    for (const Tensor& input : views) EXPECT_TRUE(same_bits(program(input), mix(input)));
  }
}

TEST(Program, WritesBackToAnInputWithOtherStrides) {
  Program program = compile([](const Tensor& x) { return copy(vector_of({7, 8}), x); }, empty({2, 2}));
  const Tensor x = counting({2, 2});
  program(transpose(x));
  EXPECT_EQ(to_floats(x), (Floats{7, 7, 8, 8}));
}

TEST(Program, RefusesInputsUnlikeItsExamplesAndTheNextRunWorks) {
  Program program = compile(twice, empty({2}));
  EXPECT_TRUE(throws<ShapeError>([&] { program(counting({3})); }, {"f32[3]", "f32[2]"}));
  EXPECT_TRUE(throws<TypeError>([&] { program(indices({1, 2})); }, {"i32[2]"}));
  EXPECT_TRUE(throws<DeviceError>([&] { program(counting({2}, reference())); }));
  EXPECT_TRUE(throws<ValueError>([&] { program(); }));
  EXPECT_TRUE(throws<ValueError>([&] { program(Tensor()); }));
  EXPECT_EQ(to_floats(program(counting({2}))), (Floats{0, 2}));
}

TEST(Program, RefusesAnInputWithOtherLiveRowsThanItsExample) {
  const Tensor count = indices({1});
  const Tensor x = counting({2, 2});
  Program limited = compile(twice, with_live_rows(x, count));
  EXPECT_TRUE(throws<ValueError>([&] { limited(x); }, {"live rows"}));
  EXPECT_TRUE(throws<ValueError>([&] { limited(with_live_rows(x, indices({2}))); }, {"live rows"}));
  EXPECT_TRUE(throws<ValueError>([&] { compile(twice, x)(with_live_rows(x, count)); }, {"live rows"}));
  copy(indices({2}), count);
  EXPECT_EQ(to_floats(limited(with_live_rows(x, count))), (Floats{0, 2, 4, 6}));
}

TEST(Program, ReportsABadIndexAndTheNextRunWorks) {
  const Tensor table = counting({3, 1});
  Program program = compile([&](const Tensor& rows) { return twice(take_rows(table, rows)); }, indices({99}));
  EXPECT_TRUE(throws<IndexError>([&] { program(indices({3})); }));
  EXPECT_EQ(to_floats(program(indices({2}))), Floats{4});
}

TEST(Program, LeavesOutWhatMakesNoDifference) {
  const Tensor captured = counting({2});
  const auto function = [&](Tensors in) {
    const Tensor temporary = relu(in[0]);
    gelu(rms_norm(temporary, 0));
    copy(temporary, captured);
    copy(twice(temporary), in[0]);
    copy(captured, temporary);
    return std::vector<Tensor>{};
  };
  for (const bool fuse : {false, true}) {
    const std::array inputs = {vector_of({-1, 3})};
    Program program(function, inputs, {.fuse = fuse});
    EXPECT_EQ(launches_of(program), (std::vector<std::string>{"activate", "copy", "binary", "copy"}));
    program.run(inputs);
    EXPECT_EQ(to_floats(captured), (Floats{0, 3}));
    EXPECT_EQ(to_floats(inputs[0]), (Floats{0, 6}));
  }
}

TEST(Program, ReportsABadIndexWhoseRowIsUnused) {
  const Tensor table = counting({3, 1});
  Program program = compile([&](const Tensor& rows) { return take_rows(twice(table), rows), rows; }, indices({0}));
  EXPECT_TRUE(throws<IndexError>([&] { program(indices({3})); }));
}

TEST(Program, RefusesToWriteToAnInputThatIsSharedOrReadOnly) {
  Program program =
      compile([](const Tensor& a, const Tensor& b) { return copy(twice(a), b) + a; }, empty({2}), empty({2}));
  const Tensor x = counting({2});
  const std::array<float, 2> constant = {};
  EXPECT_TRUE(throws<ValueError>([&] { program(x, x); }, {"shares memory"}));
  EXPECT_TRUE(throws<ValueError>([&] { program(x, wrap(constant.data(), {2}, DType::f32)); }, {"read-only"}));
}

TEST(Tracing, HasNoValuesToReadAndEndsWithAnError) {
  const auto reads = [](const Tensor& x) { return vector_of(to_floats(x)); };
  EXPECT_TRUE(throws<ValueError>([&] { compile(reads, counting({2})); }, {"traced"}));
  const Tensor state = counting({2});
  EXPECT_TRUE(
      throws<ValueError>([&] { compile([&](const Tensor& x) { return copy(x, state), reads(state); }, state); }));
  EXPECT_TRUE(throws<ShapeError>([] { compile([](const Tensor& x) { return x + empty({3}); }, empty({2})); }));
  EXPECT_EQ(to_floats(twice(state)), (Floats{0, 2}));
}

TEST(Tracing, LeavesValuesThatCannotBeUsedElsewhere) {
  Tensor escaped;
  Program program = compile([&](const Tensor& x) { return escaped = twice(x); }, empty({2}));
  EXPECT_TRUE(throws<ValueError>([&] { twice(escaped); }, {"traced"}));
  EXPECT_TRUE(throws<ValueError>([&] { to_floats(escaped); }, {"traced"}));
  EXPECT_TRUE(throws<ValueError>([&] { program(escaped); }, {"traced"}));
  EXPECT_TRUE(
      throws<ValueError>([&] { compile([&](const Tensor& x) { return x + escaped; }, empty({2})); }, {"traced"}));
}

TEST(RunInto, AllocatesTracesAndPreparesNothing) {
  const auto function = [](const Tensor& x, const Tensor& positions) {
    return rope(mix(x), rope_table(reshape(positions, {}), rope_frequencies(4, 123)));
  };
  const std::array inputs = {counting({4, 4}), indices({5})};
  const std::array outputs = {empty({4, 4})};
  Program program = compile(function, inputs[0], inputs[1]);
  const auto slow_steps = [] {
    return counters().buffers_allocated + counters().kernels_prepared + counters().plans_built + counters().traces;
  };
  const std::int64_t before = slow_steps();
  program.run_into(inputs, outputs);
  EXPECT_EQ(slow_steps(), before);
  EXPECT_TRUE(same_bits(outputs[0], function(inputs[0], inputs[1])));
}

TEST(RunInto, TakesAnOutputThatIsStridedOrAnOperand) {
  const Tensor captured = noise({40, 40}, 1);
  const auto function = [&](const Tensor& x) { return transpose(x) + transpose(captured); };
  Program program = compile(function, captured);
  const Tensor x = noise({40, 40}, 2);
  for (const Tensor& output : {transpose(empty({40, 40})), x, transpose(x), captured}) {
    const Tensor expected = function(x);
    program.run_into(std::array{x}, std::array{output});
    EXPECT_TRUE(same_bits(output, expected));
  }
}

TEST(RunInto, TakesOneArrayAsBothInputsAndOutputs) {
  const std::array state = {from_values(Floats{1, 2, 3, 4}, {2, 2})};
  Program program = compile([](const Tensor& x) { return transpose(x); }, state[0]);
  program.run_into(state, state);
  EXPECT_EQ(to_floats(state[0]), (Floats{1, 3, 2, 4}));
}

TEST(RunInto, RefusesAnOutputThatDoesNotFit) {
  const std::array inputs = {counting({2})};
  Program program = compile(twice, inputs[0]);
  EXPECT_TRUE(throws<ShapeError>([&] { program.run_into(inputs, std::array{empty({3})}); }, {"output 0"}));
  EXPECT_TRUE(throws<ValueError>([&] { program.run_into(inputs, {}); }, {"output"}));
  EXPECT_TRUE(
      throws<ValueError>([&] { program.run_into(inputs, std::array{broadcast_to(empty({1}), {2})}); }, {"broadcast"}));
}

TEST(Arena, StillServesAProgramAfterALargerOneHasGrownIt) {
  const auto function = [](Tensors in) { return std::vector{mix(in[0])}; };
  const CompileOptions options = {.arena = make_arena()};
  const Tensor small = counting({4, 4});
  const Tensor large = noise({400, 400}, 1);
  Program first(function, std::array{small}, options);
  first(small);
  EXPECT_TRUE(same_bits(Program(function, std::array{large}, options)(large), mix(large)));
  EXPECT_TRUE(same_bits(first(small), mix(small)));
  const Tensor elsewhere = to(small, reference());
  EXPECT_TRUE(same_bits(Program(function, std::array{elsewhere}, options)(elsewhere), mix(small)));
}

TEST(Arena, ThatCannotGrowIsAnErrorAndStillServes) {
  const auto function = [](Tensors in) { return std::vector{mix(in[0])}; };
  const auto greedy = [](Tensors in) {
    return std::vector{slice(twice(broadcast_to(in[0], {1LL << 50, 4, 4})), 0, 0, 1)};
  };
  const CompileOptions options = {.arena = make_arena()};
  const std::array inputs = {counting({4, 4})};
  Program program(function, inputs, options);
  EXPECT_TRUE(throws<MemoryError>([&] { Program(greedy, inputs, options); }));
  EXPECT_TRUE(same_bits(program(inputs[0]), mix(inputs[0])));
}

}  // namespace
}  // namespace treadle::test
