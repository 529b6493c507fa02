#include "backends/gpu/calls/paged_attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "backends/gpu/steps.h"
#include "backends/gpu/steps/rope.h"
#include "backends/gpu/views.h"
#include "compile/fused_ops.h"
#include "ops/paged_attention.h"

namespace treadle::gpu {
namespace {

using In = ops::PagedInputs;

static_assert(kPageSlots == kPageTokens);

/// In decoding, an item takes four channels of a value.
constexpr std::int64_t kWidestHead = 4 * Variant::kGroupSize;
/// Up to so many tokens would leave most of a tile empty.
constexpr std::int64_t kMostUntiledTokens = 4;
constexpr std::int64_t kGroupsPerUnit = 8;
constexpr std::int64_t kMostParts = 64;
constexpr std::int64_t kNoWindow = std::numeric_limits<i32>::max();

PagedCache cache_of(const NodeSpec& spec) {
  const Layout& pages = spec.inputs[In::kKeyPages];
  const Layout& table = spec.inputs[In::kPageTable];
  return {.pages = pages.shape[0],
          .kv_heads = pages.shape[1],
          .tokens = spec.inputs[In::kPositions].shape[0],
          .position_stride = spec.inputs[In::kPositions].strides[0],
          .sequence_stride = spec.inputs[In::kSequences].strides[0],
          .table_sizes = {table.shape[0], table.shape[1]},
          .table_strides = {table.strides[0], table.strides[1]},
          .head_dim = static_cast<i32>(pages.shape[3]),
          .dtype = static_cast<i32>(pages.dtype)};
}

bool refuses_wide_heads(Recipe& recipe, const NodeSpec& spec) {
  if (spec.inputs[In::kKeyPages].shape[3] <= kWidestHead) return false;
  recipe.refuse(fmt::format("a head of its cache has at most {} channels", kWidestHead));
  return true;
}

/// Also for RopeWriteCache.
void write_write_cache(Recipe& recipe, const NodeSpec& spec) {
  if (refuses_wide_heads(recipe, spec)) return;
  const Layout& keys = spec.inputs[ops::WriteCache::kKeys];
  const auto* fused = spec.op.as<ops::RopeWriteCache>();
  const int table = fused != nullptr ? ops::RopeWriteCache::kTable : -1;
  const WriteCacheCall call{
      cache_of(spec), fused != nullptr ? rotation_of(fused->rope, keys, spec.inputs[table]) : Rotation{rows_of(keys)},
      rows_of(spec.inputs[ops::WriteCache::kValues])};
  recipe.launch({"write_cache.cl"}, is_float(spec.outputs[0].dtype) ? "write_float_cache" : "write_q8_0_cache",
                groups_for(keys.shape.count()),
                {output(0), output(1), input(In::kPositions), input(In::kSequences), input(In::kPageTable),
                 input(ops::WriteCache::kKeys), input(ops::WriteCache::kValues), input(table)},
                call);
}

/// Enough to fill the device, and none that no key can reach.
std::int64_t parts_for(const PagedCache& cache, const Target& target) {
  const std::int64_t wanted = ceil_divide(kGroupsPerUnit * target.compute_units, cache.tokens * cache.kv_heads);
  const std::int64_t tiles = ceil_divide(cache.table_sizes[1] * kPageSlots, kAttentionTile);
  return std::clamp<std::int64_t>(std::min(wanted, tiles), 1, kMostParts);
}

void write_paged_attention(Recipe& recipe, const NodeSpec& spec) {
  if (refuses_wide_heads(recipe, spec)) return;
  const auto& op = *spec.op.as<ops::PagedAttention>();
  const Layout& queries = spec.inputs[ops::PagedAttention::kQueries];
  const PagedCache cache = cache_of(spec);
  PagedAttentionCall call{.cache = cache,
                          .query_strides = {queries.strides[0], queries.strides[1], queries.strides[2]},
                          .heads = queries.shape[1],
                          .heads_per_kv = queries.shape[1] / cache.kv_heads,
                          .parts = static_cast<i32>(parts_for(cache, recipe.target())),
                          .has_tiles = cache.tokens > kMostUntiledTokens,
                          .dtype = static_cast<i32>(queries.dtype),
                          .scale = op.scale,
                          .soft_cap = op.soft_cap,
                          .window = static_cast<i32>(op.window > 0 ? std::min(op.window, kNoWindow) : kNoWindow)};
  Operand bias;
  if (constexpr int index = ops::PagedAttention::kDistanceBias; index < std::ssize(spec.inputs)) {
    bias = input(index);
    call.distances = spec.inputs[index].shape[1];
    for (const int axis : {0, 1}) call.bias_strides[axis] = spec.inputs[index].strides[axis];
  }
  const std::int64_t partial_floats = cache.tokens * call.heads * call.parts * (kPartialSums + cache.head_dim);
  const Operand partials = call.parts > 1 ? recipe.scratch(partial_floats * std::int64_t{sizeof(float)}) : Operand{};

  const auto attend = [&](const Variant& variant, std::string_view kernel, std::int64_t tokens, std::int64_t slabs) {
    call.slabs = static_cast<i32>(slabs);
    recipe.launch(variant, kernel,
                  tokens * call.parts * cache.kv_heads * ceil_divide(call.heads_per_kv, call.task_heads) * slabs,
                  {input(In::kKeyPages), input(In::kValuePages), input(In::kPositions), input(In::kSequences),
                   input(In::kPageTable), input(ops::PagedAttention::kQueries), bias, output(0), partials},
                  call);
  };
  const Variant for_runs{"paged_attention.cl", {{"CACHE", cache.dtype}}};
  if (call.has_tiles != 0) {
    call.task_heads = static_cast<i32>(std::min<std::int64_t>(call.heads_per_kv, kAttentionTile));
    attend(for_runs, "attend_runs", round_up(cache.tokens, kAttentionTile / call.task_heads),
           ceil_divide(cache.head_dim, kSlabChannels));
  }
  call.task_heads = static_cast<i32>(
      std::min<std::int64_t>({call.heads_per_kv, kTokenHeads, kTokenChannels / round_up(cache.head_dim, 4)}));
  attend({"paged_decoding.cl", for_runs.defines}, "attend_tokens", cache.tokens, 1);
  if (call.parts > 1) {
    recipe.launch(for_runs, "merge_parts", groups_for(queries.shape.count()),
                  {input(In::kPositions), input(In::kSequences), input(In::kPageTable), partials, output(0)}, call);
  }
}

}  // namespace

Steps paged_attention_steps() {
  return {{ops::WriteCache::kName, write_write_cache},
          {ops::RopeWriteCache::kName, write_write_cache},
          {ops::PagedAttention::kName, write_paged_attention}};
}

}  // namespace treadle::gpu
