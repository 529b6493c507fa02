#include "core/key.h"

#include <gtest/gtest.h>

#include <set>

#include "base/lru_cache.h"
#include "compile/fused_ops.h"
#include "core/node.h"

namespace treadle {
namespace {

/// Each change must give `value` a key that neither it nor another change gives.
template <class Value>
void expect_distinct_keys(const Value& value, std::initializer_list<void (*)(Value&)> changes) {
  const auto key_of = [](const Value& keyed) {
    std::string key;
    append_key(key, keyed);
    return key;
  };
  EXPECT_EQ(key_of(value), key_of(Value(value)));
  std::set<std::string> keys = {key_of(value)};
  int index = 0;
  for (const auto change : changes) {
    Value changed = value;
    change(changed);
    EXPECT_TRUE(keys.insert(key_of(changed)).second) << "change " << index;
    ++index;
  }
}

TEST(Key, HoldsEachFieldOfANode) {
  const Layout layout = dense_layout(DType::f32, {4, 8});
  expect_distinct_keys<NodeSpec>(
      {ops::Norm{ops::NormKind::rms, 1e-5F}, {layout}, {layout}},
      {[](NodeSpec& spec) { spec.op = ops::Norm{ops::NormKind::layer, 1e-5F}; },
       [](NodeSpec& spec) { spec.op = ops::Activate{}; }, [](NodeSpec& spec) { spec.op = ops::Gated{}; },
       [](NodeSpec& spec) { spec.has_live_rows = true; }, [](NodeSpec& spec) { spec.inputs[0].dtype = DType::f16; },
       [](NodeSpec& spec) { spec.inputs[0].shape[0] = 5; }, [](NodeSpec& spec) { spec.inputs[0].strides[0] = 9; },
       [](NodeSpec& spec) { spec.inputs[0].packed = true; }, [](NodeSpec& spec) { spec.inputs[0].packed_bytes = 1; },
       [](NodeSpec& spec) { spec.outputs[0].dtype = DType::f16; },
       [](NodeSpec& spec) {
         spec.inputs.push_back(spec.outputs[0]);
         spec.outputs.clear();
       }});
}

TEST(Key, HoldsEachFieldOfTheFusedOps) {
  using Fused = ops::FusedLinear;
  expect_distinct_keys<Fused>(
      {{{.weight = 1}}},
      {[](Fused& op) { op.products[0].weight = 2; }, [](Fused& op) { op.products[0].scale = 2; },
       [](Fused& op) { op.products[0].bias = 2; }, [](Fused& op) { op.products[0].activated = true; },
       [](Fused& op) { op.products[0].activation = Activation::gelu; }, [](Fused& op) { op.products[0].up = 2; },
       [](Fused& op) { op.products[0].residual = 2; }, [](Fused& op) { op.products.push_back({.weight = 1}); },
       [](Fused& op) { op.normalized = true; }, [](Fused& op) { op.norm.gain = 2; },
       [](Fused& op) { op.norm.shift = 2; }, [](Fused& op) { op.norm.norm.kind = ops::NormKind::layer; },
       [](Fused& op) { op.norm.norm.epsilon = 1; }});
}

TEST(LruCache, LetsGoOfTheLeastRecentlyUsedWhichItsHoldersKeep) {
  LruCache<int> cache(2);
  int made = 0;
  const auto get = [&](const char* key) { return cache.get(key, [&] { return std::make_shared<int>(++made); }); };
  get("a");
  const std::shared_ptr<const int> b = get("b");
  EXPECT_EQ(*get("a"), 1);
  get("c");
  EXPECT_EQ(*get("a"), 1);
  EXPECT_EQ(*get("b"), 4);
  EXPECT_EQ(*b, 2);
}

}  // namespace
}  // namespace treadle
