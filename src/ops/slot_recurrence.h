#pragma once

// The recurrences of treadle/ops/recurrent.h over a flat batch. Each sequence has a slot of a contiguous state, which
// is updated in place. All floats are f32. On the CPU, a token's bits depend neither on how its sequence is cut into
// calls, nor on its neighbours, nor on threads.

#include <cstdint>

#include "core/op.h"
#include "ops/state_scan_form.h"
#include "treadle/tensor.h"

namespace treadle {

/// Whose state each token advances. Both are i32 [tokens]. The tokens of a slot must be neighbours, and in order.
struct TokenSlots {
  /// A token at position 0 starts from zeros, whatever its slot holds.
  Tensor positions;
  /// One that is out of range throws IndexError.
  Tensor slots;
};

/// causal_conv() of x [tokens, channels] with `taps` [taps, channels], whose last row meets the token itself. The state
/// is [slots, taps - 1, channels].
Tensor slot_conv(const Tensor& state, const Tensor& x, const Tensor& taps, const TokenSlots& places);

/// Mamba's selective_scan(). `x`, `step` and the result are [tokens, channels], `b` and `c` [tokens, keys], `rate`
/// [keys, channels] and the state [slots, keys, channels].
Tensor slot_selective_scan(const Tensor& state, const Tensor& x, const Tensor& step, const Tensor& rate,
                           const Tensor& b, const Tensor& c, const TokenSlots& places);

/// gated_delta_rule(). `v` and the result are [tokens, heads, values], `decay` and `beta` [tokens, heads], and the
/// state [slots, heads, keys, values]. `q` and `k` are [tokens, groups, keys], and head h uses group h % groups.
Tensor slot_delta_rule(const Tensor& state, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay,
                       const Tensor& beta, const TokenSlots& places);

namespace ops {

// Both ops take the positions and the slots as their last two inputs, and give (output, state).

struct SlotConv {
  static constexpr std::string_view kName = "slot_conv";
  enum Input : std::uint8_t { kInput, kTaps, kState, kPositions, kSlots };

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// StateScan in its forms `low_rank` and `selective`, so its ScanInputs have a last stride of 1 but for the decay.
///
///     v, step, output   [tokens, heads, values]          decay, a   [tokens, heads, keys]
///     q, k, b           [tokens, groups, keys]           rate       [heads, keys, values]
struct SlotScan {
  static constexpr std::string_view kName = "slot_scan";
  ScanForm form;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace ops
}  // namespace treadle
