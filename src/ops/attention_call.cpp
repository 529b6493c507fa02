// The public functions of attention.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/attention.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

using Roles = AttentionRoles;

/// Checks a public call, and brings its operands into the shapes of their roles.
class AttentionCall {
 public:
  AttentionCall(std::string_view op, const Tensor& q, const Tensor& k, const Tensor* v) : op_(op) {
    require_least_rank(op_, "q", q.data().layout, 3);
    require_least_rank(op_, "k", k.data().layout, 3);
    outer_ = common_shape(op_, outer_axes(q.shape(), 3), outer_axes(k.shape(), 3));
    if (q.size(-1) != k.size(-1)) {
      fail<ShapeError>("{}: q {} and k {} differ in their last axis", op_, to_string(q.shape()), to_string(k.shape()));
    }
    n_ = {
        .queries = q.size(-3), .keys = k.size(-3), .heads = q.size(-2), .kv_heads = k.size(-2), .head_dim = q.size(-1)};
    if (v != nullptr) {
      require_least_rank(op_, "v", v->data().layout, 3);
      outer_ = common_shape(op_, outer_, outer_axes(v->shape(), 3));
      if (v->size(-3) != n_.keys || v->size(-2) != n_.kv_heads) {
        fail<ShapeError>("{}: k {} and v {} differ in their keys or heads", op_, to_string(k.shape()),
                         to_string(v->shape()));
      }
      n_.value_dim = v->size(-1);
      set(Roles::kValues, *v);
    }
    set(Roles::kQueries, q);
    set(Roles::kKeys, k);
  }

  Tensor run(const AttentionOptions& options) {
    Attention op = attributes(options);
    set(Roles::kBias, options.bias);
    set(Roles::kKeyMask, options.key_mask);
    if (options.slopes) {
      set(Roles::kSlopes, reshape(fitted(Roles::kSlopes, options.slopes, {n_.heads}), {n_.heads, 1}));
    }
    set_relative(options.relative, op);
    set_sequences(options);

    std::vector<Tensor> inputs;
    for (int role = 0; role < Roles::kRoles; ++role) {
      if (!operands_.at(role)) continue;
      op.given.add(role);
      inputs.push_back(operands_.at(role));
    }
    return apply_all(op, std::move(inputs)).front();
  }

 private:
  Attention attributes(const AttentionOptions& options) const {
    const float scale =
        options.scale.value_or(static_cast<float>(1 / std::sqrt(std::max<std::int64_t>(n_.head_dim, 1))));
    const AttentionWindow& window = options.window;
    if (!std::isfinite(scale)) fail<ValueError>("{}: the scale is {}", op_, scale);
    if (options.soft_cap != 0 && !(std::isnormal(options.soft_cap) && options.soft_cap > 0)) {
      fail<ValueError>("{}: the soft cap is {}, not a positive number or 0", op_, options.soft_cap);
    }
    if (window.before < 0 || window.after < 0) {
      fail<ValueError>("{}: the window has {} keys on one side", op_, std::min(window.before, window.after));
    }
    return {.scale = scale,
            .soft_cap = options.soft_cap,
            .before = std::min(window.before, n_.keys),
            .after = options.causal ? 0 : std::min(window.after, n_.queries)};
  }

  void set_relative(const RelativePositions& relative, Attention& op) {
    if (!relative.table) {
      if (relative.queries || relative.origin || relative.grid_width != 0) {
        fail<ValueError>("{}: the relative positions have no table", op_);
      }
      return;
    }
    const Layout& table = relative.table.data().layout;
    require_rank(op_, "relative.table", table, relative.queries ? 3 : 2);
    require_float(op_, "relative.table", table);
    n_.table_rows = table.shape[0];
    n_.table_width = relative.queries ? table.shape[2] : 1;
    if (n_.table_rows == 0 || (table.shape[1] != 1 && table.shape[1] != n_.heads)) {
      fail<ShapeError>("{}: relative.table {} needs a row, and 1 or {} heads", op_, to_string(table.shape), n_.heads);
    }
    if (relative.queries && (relative.queries.rank() == 0 || relative.queries.size(-1) != n_.table_width)) {
      fail<ShapeError>("{}: relative.queries {} and relative.table {} differ in their last axis", op_,
                       to_string(relative.queries.shape()), to_string(table.shape));
    }
    op.origin = relative.origin.value_or(n_.table_rows / 2);
    op.grid_width = relative.grid_width;
    if (op.origin < 0 || op.origin >= n_.table_rows) {
      fail<ValueError>("{}: the origin {} is no row of relative.table {}", op_, op.origin, to_string(table.shape));
    }
    if (op.grid_width < 0 || op.grid_width > Attention::kLongestAxis) {
      fail<ValueError>("{}: a grid cannot be {} wide", op_, op.grid_width);
    }
    const Tensor rows = reshape(relative.table, {n_.table_rows, table.shape[1], n_.table_width});
    set(Roles::kTable, contiguous(cast(transpose(rows, 0, 1), DType::f32)));
    set(Roles::kRelativeQueries, relative.queries);
  }

  void set_sequences(const AttentionOptions& options) {
    if (const Tensor& offsets = options.query_offsets) {
      if (offsets.rank() != 1 || offsets.count() == 0) {
        fail<ShapeError>("{}: query_offsets {} must have one axis and an element", op_, to_string(offsets.shape()));
      }
      n_.sequences = offsets.count() - 1;
      operands_[Roles::kQueryOffsets] = offsets;
      operands_[Roles::kKeyOffsets] = options.key_offsets ? options.key_offsets : offsets;
    } else if (options.key_offsets) {
      fail<ValueError>("{}: key_offsets need query_offsets", op_);
    }
    if (const Tensor& lengths = options.key_lengths) {
      set(Roles::kKeyLengths, lengths.count() == 1 ? reshape(lengths, {}) : lengths);
    }
  }

  Tensor fitted(int role, const Tensor& x, const Shape& shape) const {
    bool fits = x.rank() <= shape.rank();
    for (int axis = -1; fits && axis >= -x.rank(); --axis) fits = x.size(axis) == 1 || x.size(axis) == shape[axis];
    if (!fits) {
      fail<ShapeError>("{}: {} {} does not broadcast to {}", op_, Roles::name(role), to_string(x.shape()),
                       to_string(shape));
    }
    return broadcast_to(x, shape);
  }

  void set(int role, const Tensor& x) {
    const bool has_offsets = static_cast<bool>(operands_[Roles::kQueryOffsets]);
    if (x) operands_.at(role) = fitted(role, x, Roles::shape(role, outer_, n_, has_offsets));
  }

  std::string_view op_;
  Shape outer_;
  AttentionSizes n_{};
  std::array<Tensor, Roles::kRoles> operands_;
};

}  // namespace

Tensor attention_scores(const Tensor& q, const Tensor& k, const AttentionOptions& options) {
  return AttentionCall("attention_map", q, k, nullptr).run(options);
}

}  // namespace ops

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  return ops::AttentionCall("attention", q, k, &v).run(options);
}

Tensor attention_map(const Tensor& q, const Tensor& k, const AttentionOptions& options) {
  return cast(softmax(ops::attention_scores(q, k, options)), q.dtype());
}

Tensor alibi_slopes(std::int64_t heads, float max_bias, Device& device) {
  if (heads < 1 || !std::isfinite(max_bias) || max_bias <= 0) {
    fail<ValueError>("alibi_slopes: {} heads and a largest bias of {} must both be positive", heads, max_bias);
  }
  if (heads > 1 << 20) fail<LimitError>("alibi_slopes: {} heads are more than 2^20", heads);
  const auto whole = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(heads)));
  std::vector<float> slopes(heads);
  for (std::int64_t head = 0; head < heads; ++head) {
    const double step = head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
    slopes[head] = static_cast<float>(std::exp2(-max_bias * step / static_cast<double>(whole)));
  }
  return from_values(slopes, {heads}, device);
}

RelativePositions decomposed_positions(const Tensor& q, const Tensor& vertical, const Tensor& horizontal) {
  constexpr std::string_view kOp = "decomposed_positions";
  ops::require_least_rank(kOp, "q", q.data().layout, 3);
  const auto side = [&](std::string_view role, const Tensor& terms) {
    ops::require_float(kOp, role, terms.data().layout);
    if (terms.rank() != 2 || terms.size(0) % 2 == 0 || terms.size(1) != q.size(-1)) {
      fail<ShapeError>("{}: {} {} must be an odd number of rows of {}", kOp, role, to_string(terms.shape()),
                       q.size(-1));
    }
    return terms.size(0) / 2 + 1;
  };
  const std::int64_t height = side("vertical", vertical);
  const std::int64_t width = side("horizontal", horizontal);
  if (Shape{height, width}.count() != q.size(-3)) {
    fail<ShapeError>("{}: q {} does not fill a grid of {} by {}", kOp, to_string(q.shape()), height, width);
  }
  const Tensor sums =
      reshape(cast(vertical, DType::f32), {vertical.size(0), 1, q.size(-1)}) + cast(horizontal, DType::f32);
  // These tables count from the key to the query.
  const Tensor table = flip(reshape(sums, {sums.size(0) * sums.size(1), 1, q.size(-1)}), 0);
  return {.table = table, .queries = q, .grid_width = width};
}

}  // namespace treadle
