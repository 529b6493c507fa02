#include <gtest/gtest.h>

#include <array>
#include <memory>

#include "core/buffer.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/resource_cap.h"
#include "support/tensors.h"
#include "treadle/host_memory.h"

namespace treadle::test {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 40;

TEST(Shape, CountsElementsAndRefusesImpossibleSizes) {
  const ResourceCap cap;
  EXPECT_EQ(Shape{}.count(), 1);
  EXPECT_EQ((Shape{3, 0, 5}).count(), 0);
  EXPECT_EQ((Shape{3, kHuge})[-1], kHuge);
  EXPECT_TRUE(throws<ShapeError>([] { Shape{2, -3}.count(); }, {"[2, -3]", "negative"}));
  EXPECT_TRUE(throws<ShapeError>([] { Shape{kHuge, kHuge}.count(); }, {"too many"}));
  EXPECT_TRUE(throws<ShapeError>([] { Shape{1, 1, 1, 1, 1, 1, 1, 1, 1}; }, {"8 axes"}));
  EXPECT_TRUE(throws<ShapeError>([] { Shape{1LL << 32, 1LL << 31}.count(); }, {"too many elements"}));
}

TEST(Tensor, DescribesItself) {
  const Tensor x = empty({4, 512}, DType::f16);
  EXPECT_EQ(to_string(x), "f16[4, 512]");
  EXPECT_EQ(x.strides(), (Strides{512, 1}));
  EXPECT_EQ(x.size(-2), 4);
  EXPECT_EQ(&x.device(), &cpu());
  EXPECT_TRUE(x.is_contiguous());
  EXPECT_TRUE(throws<ShapeError>([&] { x.size(2); }, {"f16[4, 512]", "axis 2"}));
  EXPECT_TRUE(throws<ShapeError>([&] { x.size(-3); }));
}

TEST(Tensor, ThatIsUnsetThrowsFromEveryUse) {
  const Tensor none;
  EXPECT_FALSE(none);
  EXPECT_TRUE(throws<ValueError>([&] { none.shape(); }));
  EXPECT_TRUE(throws<ValueError>([&] { relu(none); }));
  EXPECT_TRUE(throws<ValueError>([&] { linear(counting({2}), none); }));
}

TEST(Tensor, TooLargeForMemoryIsAnErrorAndTheNextCallWorks) {
  for (Device* device : {&cpu(), &reference()}) {
    EXPECT_TRUE(throws<MemoryError>([&] { empty({kHuge, 1 << 16}, DType::f32, *device); }));
    EXPECT_TRUE(throws<MemoryError>([&] { relu(broadcast_to(counting({1}, *device), {kHuge, 1 << 16})); }));
    EXPECT_TRUE(throws<ShapeError>([&] { empty({kHuge, 1 << 22}, DType::f32, *device); }));
    EXPECT_EQ(to_floats(relu(counting({2}, *device))), (Floats{0, 1}));
  }
}

TEST(Tensor, OfABlockFormatHoldsWholeBlocks) {
  EXPECT_TRUE(throws<ShapeError>([] { empty({32, 48}, DType::q4_0); }, {"q4_0", "32", "[32, 48]"}));
  EXPECT_TRUE(throws<ShapeError>([] { empty({}, DType::q4_0); }));
  EXPECT_EQ(to_bytes(quantize(counting({3, 64}), DType::q4_0)).size(), 6 * 18);
}

TEST(Wrap, SharesTheCallersMemory) {
  std::array<float, 4> memory = {1, 2, 3, 4};
  const Tensor x = wrap(memory.data(), {2, 2}, DType::f32);
  memory[0] = 9;
  EXPECT_EQ(to_floats(x), (Floats{9, 2, 3, 4}));
  copy(vector_of({7, 8}), x);
  EXPECT_EQ(memory, (std::array<float, 4>{7, 8, 7, 8}));
}

TEST(Wrap, KeepsTheOwnerAliveAsLongAsAView) {
  auto owner = std::make_shared<std::array<float, 4>>();
  const std::weak_ptr<void> watcher = owner;
  Tensor view = slice(wrap(owner->data(), {4}, DType::f32, owner), 0, 1, 2);
  owner.reset();
  EXPECT_FALSE(watcher.expired());
  view = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Wrap, RefusesWritesToConstantMemoryAndBadPointers) {
  const std::array<float, 4> constant = {};
  const Tensor x = wrap(constant.data(), {4}, DType::f32);
  EXPECT_TRUE(throws<ValueError>([&] { copy(counting({2}), slice(x, 0, 0, 2)); }, {"read-only"}));
  EXPECT_TRUE(
      throws<ValueError>([&] { wrap(std::as_bytes(std::span(constant)).data() + 2, {1}, DType::f32); }, {"aligned"}));
  EXPECT_TRUE(throws<ValueError>([] { wrap(static_cast<void*>(nullptr), {1}, DType::f32); }, {"null"}));
}

TEST(Wrap, TakesTheStridesOfAnyView) {
  std::array<float, 6> memory = {0, 1, 2, 3, 4, 5};
  const auto strided = [&](const Shape& shape, const Strides& strides) {
    return wrap(HostMemory{memory.data()}, shape, strides, DType::f32);
  };
  EXPECT_EQ(to_floats(strided({2, 1, 2}, {2, -7, 3})), (Floats{0, 3, 2, 5}));
  EXPECT_EQ(to_floats(strided({2, 2}, {0, 1})), (Floats{0, 1, 0, 1}));
  EXPECT_TRUE(throws<ValueError>([&] { strided({2}, {-1}); }, {"negative"}));
  EXPECT_TRUE(throws<ValueError>([&] { strided({2, 2}, {1, 1}); }, {"overlap"}));
  EXPECT_TRUE(throws<ShapeError>([&] { strided({3}, {std::int64_t{1} << 62}); }, {"too large"}));
  EXPECT_TRUE(throws<ShapeError>([&] { strided({2, 2}, {1}); }, {"strides"}));
}

TEST(HostMemory, IsThatOfTheFirstElement) {
  std::array<float, 4> memory = {};
  const Tensor x = wrap(memory.data(), {2, 2}, DType::f32);
  EXPECT_EQ(host_memory(select(x, 0, 1)).first, &memory[2]);
  EXPECT_FALSE(host_memory(x).is_read_only);
  EXPECT_TRUE(host_memory(broadcast_to(x, {2, 2, 2})).is_read_only);
  EXPECT_TRUE(host_memory(wrap({memory.data(), true}, {2}, {2}, DType::f32)).is_read_only);
  EXPECT_TRUE(throws<TypeError>([&] { host_memory(pack(x)); }, {"packed"}));
}

TEST(Overlap, FollowsBytesAndNotHandles) {
  std::array<float, 8> memory = {};
  const Tensor x = wrap(memory.data(), {8}, DType::f32);
  EXPECT_TRUE(overlap(slice(x, 0, 0, 5), slice(x, 0, 4, 8)));
  EXPECT_FALSE(overlap(slice(x, 0, 0, 4), slice(x, 0, 4, 8)));
  EXPECT_FALSE(overlap(slice(x, 0, 4, 8), slice(x, 0, 0, 4)));
  EXPECT_FALSE(overlap(x, slice(x, 0, 3, 3)));
  EXPECT_TRUE(overlap(wrap(&memory[7], {1}, DType::f32), x));
  EXPECT_FALSE(overlap(wrap(&memory[7], {1}, DType::f32), slice(x, 0, 0, 7)));
}

TEST(Buffer, HasAVersionThatOnlyWritesRaise) {
  const Tensor x = counting({4});
  const std::uint64_t before = x.data().buffer->version();
  to_floats(x + x);
  EXPECT_EQ(x.data().buffer->version(), before);
  copy(vector_of({1}), slice(x, 0, 0, 1));
  EXPECT_GT(x.data().buffer->version(), before);
}

TEST(Bytes, MoveOnlyWithinAContiguousTensor) {
  const Tensor x = counting({2, 2});
  std::array<float, 5> values = {7, 8};
  write_bytes(x, std::as_bytes(std::span(values).first(2)));
  EXPECT_EQ(to_floats(x), (Floats{7, 8, 2, 3}));
  EXPECT_TRUE(throws<ValueError>([&] { write_bytes(x, std::as_bytes(std::span(values))); }));
  EXPECT_TRUE(throws<ValueError>([&] { read_bytes(x, std::as_writable_bytes(std::span(values))); }));
  EXPECT_TRUE(
      throws<ValueError>([&] { read_bytes(transpose(x), std::as_writable_bytes(std::span(values).first(2))); }));
}

TEST(LiveRows, PassThroughOpsAndViewsThatKeepTheFirstAxis) {
  const Tensor count = indices({2});
  const Tensor x = with_live_rows(counting({4, 6}), count);
  const Tensor y = cast(reshape(relu(x) + counting({6}), {4, 2, 3}), DType::f16);
  EXPECT_EQ(conformance::live_elements(y), 12);
  EXPECT_TRUE(throws<ValueError>([&] { transpose(x); }, {"axis 0"}));
  EXPECT_TRUE(throws<ValueError>([&] { slice(x, 0, 1, 4); }, {"axis 0"}));
  EXPECT_TRUE(throws<ValueError>([&] { x + with_live_rows(counting({4, 6}), indices({2})); }, {"live rows differ"}));
}

TEST(LiveRows, NeedOneCountThatIsInRange) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor x = counting({4, 6}, *device);
    EXPECT_TRUE(throws<TypeError>([&] { with_live_rows(x, indices({1, 2}, *device)); }));
    EXPECT_TRUE(throws<TypeError>([&] { with_live_rows(x, vector_of({1}, *device)); }));
    for (const std::int32_t count : {-1, 5}) {
      const Tensor limited = with_live_rows(x, indices({count}, *device));
      EXPECT_TRUE(throws<IndexError>([&] { relu(limited); }));
      EXPECT_TRUE(throws<IndexError>([&] { linear(limited, x); }));
    }
  }
}

}  // namespace
}  // namespace treadle::test
