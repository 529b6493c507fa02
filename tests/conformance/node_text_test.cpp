#include "conformance/nodes/node_text.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "conformance/elements.h"
#include "core/tensor_data.h"
#include "ops/rope.h"
#include "support/errors.h"
#include "support/resource_cap.h"

namespace treadle::conformance {
namespace {

using test::throws;

TEST(NodeText, GivesTheAttributesLayoutsAndRanges) {
  const NodeCall call = draw_call("rope({interleaved,false,false};f32[4,3,8]/[48,16,1]+32~2:3;f32[4,2,4];live=3)", 1);
  EXPECT_EQ(call.op.as<ops::Rope>()->pairing, RopePairing::interleaved);
  ASSERT_EQ(call.operands.size(), 3);
  const Tensor& x = call.operands[0].tensor;
  EXPECT_EQ(x.strides(), (Strides{48, 16, 1}));
  EXPECT_EQ(x.data().offset, 32);
  const auto [low, high] = std::ranges::minmax(values_of(x));
  EXPECT_TRUE(2 <= low && low < 2.2 && 2.8 < high && high <= 3) << low << " " << high;
  EXPECT_EQ(values_of(call.operands[2].tensor), std::vector<double>{3});
  EXPECT_EQ(check_node(call, cpu()).status, Status::ok);
}

TEST(NodeText, IndicesAreKeptAndTheSeedDrawsTheRest) {
  constexpr std::string_view kText = "take_rows({}; q4_0[9,32]/packed;\r\n i32[7]=[2..4,8*3,0])";
  const NodeCall call = draw_call(kText, 1);
  EXPECT_TRUE(call.operands[0].packed);
  EXPECT_EQ(values_of(call.operands[1].tensor), (std::vector<double>{2, 3, 4, 8, 8, 8, 0}));
  EXPECT_EQ(bytes_of(call.operands[0].tensor), bytes_of(draw_call(kText, 1).operands[0].tensor));
  EXPECT_NE(bytes_of(call.operands[0].tensor), bytes_of(draw_call(kText, 2).operands[0].tensor));
}

TEST(NodeText, WhatIsMistypedIsRefusedByName) {
  const test::ResourceCap cap;
  const std::pair<const char*, const char*> mistakes[] = {
      {"", "needs a name after 0"},
      {"rpoe({};f32[2])", "cannot be of \"rpoe\""},
      {"norm({root,1e-05};f32[2])", "root in place of one of rms, layer, l2"},
      {"norm({rms};f32[2])", "needs \",\""},
      {"norm({rms,1e-05};f33[2])", "f33"},
      {"norm({rms,1e-05};f32[0])", "at least 1"},
      {"norm({rms,1e-05};f32[2]+3)", "aligned"},
      {"norm({rms,1e-05};f32[2]/[1,1])", "a stride for each axis"},
      {"norm({rms,1e-05};f32[2,2];live=3)", "3 live rows"},
      {"norm({rms,1e-05};f32[2]) x", "its end"},
      {"norm({rms,1e-05};f32[2000000,2000000])", "2^31"},
      {"norm({rms,1e-05};f32[2147483648])", "2^31 or more"},
      {"norm({rms,1e-05};f32[3,715827883])", "more than 2^31 elements"},
      {"linear({};f32[2,4])", "does not take 1 inputs"},
      {"linear({};f32[2,4];f32[3,5])", "last axis"},
      {"take_rows({};f32[2,4];i32[3]=[0*2000000000])", "3 indices in all"},
      {"sort({ascending,9};f32[2,4])", "do not fit"},
      {"affine_norm({{rms,1e-05},7,-1};f32[2,4];f32[2,4])", "do not fit"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_TRUE(throws<Error>([&] { draw_call(mistake.first, 1); }, {mistake.second})) << mistake.first;
  }
}

TEST(NodeText, ACaseThatIsCutShortAnywhereIsRefused) {
  constexpr std::string_view kText =
      "fused_linear({[{1,-1,-1,true,silu,-1,-1}],true,{{rms,1e-05},2,-1}};f32[2,32]~-1:1;q8_0[5,32]/packed;"
      "f32[2,32]/[0,1];live=1)";
  EXPECT_EQ(check_node(draw_call(kText, 1), cpu()).status, Status::ok);
  for (std::size_t size = 0; size < kText.size(); ++size) {
    EXPECT_TRUE(throws<Error>([&] { draw_call(kText.substr(0, size), 1); })) << size;
  }
}

}  // namespace
}  // namespace treadle::conformance
