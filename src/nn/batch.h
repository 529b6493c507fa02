#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "treadle/layers.h"
#include "treadle/ops/attention.h"

namespace treadle {

/// How a layer scores the keys that it sees. Which those are follows from its LayerState.
struct AttendOptions {
  float scale = 1;
  /// If not 0, a scaled product s becomes soft_cap tanh(s / soft_cap), before any bias.
  float soft_cap = 0;
  /// For a causal layer. f32 [heads, n]: adds bias[head, min(d, n - 1)] for a key that is d positions back.
  Tensor distance_bias;
  /// For an encoder's layer, as attention() takes it.
  RelativePositions relative;
};

/// A recurrent layer's memory, which its ops update in place. A sequence's tokens are neighbours and in order, and
/// its slot holds the state after the token before them. At position 0 the slot holds rubbish, which stands for zeros.
struct RecurrentState {
  /// f32 [slots, ...], one for each of LayerState::shapes.
  std::vector<Tensor> tensors;
  /// Both are i32 [tokens], with the batch's live rows.
  Tensor slots;
  Tensor positions;
  /// Whether every sequence starts in this batch, and nothing reads its slot afterwards.
  bool is_transient = false;
};

/// Tokens from any number of sequences, flat, and the only way in which one token learns of another. A model is written
/// against this, and so serves both a step of the engine (CachedBatch) and whole sequences (PackedBatch).
///
/// Values are [tokens, ...] and may have live rows, so a model keeps to ops that work row by row. Once the last layer
/// with a state of its own has mixed the tokens, one matters only if its result is wanted. So the rest of that layer,
/// and any shared layers after it, may run on fewer rows.
class Batch {
 public:
  virtual ~Batch() = default;

  /// All are i32 [tokens], and lie where the first layer does. Positions count from 0 in each sequence. Segments are
  /// BERT's token types, and only a PackedBatch has them.
  const Tensor& tokens() const { return tokens_; }
  const Tensor& positions() const { return positions_at(0); }
  const Tensor& segments() const { return segments_; }

  /// Hands a layer all the values that it takes from before it: those with a row for each token, and constants such as
  /// a table of biases. One that is no tensor stays so.
  template <std::same_as<Tensor>... Tensors>
  void enter(std::int64_t layer, Tensors&... values) const {
    ((values = carrier_(positions_at(layer), values)), ...);
  }

  /// Has enter() move values by another function than moved_beside().
  using Carrier = std::function<Tensor(const Tensor& rows, const Tensor& value)>;
  void set_carrier(Carrier carrier) { carrier_ = std::move(carrier); }

  /// The rows of f32 x [tokens, ...] that go on past this layer's mixing: all, except perhaps in that one layer.
  /// attend() does this to its own result. The model does it to the residual, to the result of a recurrence, and to
  /// whatever else is read later.
  virtual Tensor kept_rows(std::int64_t layer, const Tensor& x) const = 0;

  /// Self-attention for the kept rows of `queries` [tokens, heads, head_dim], as [rows, heads * head_dim]. `keys` and
  /// `values` are [tokens, kv_heads, head_dim]. By the layer's StateKind, a token sees:
  ///
  ///     full       itself and all before it
  ///     windowed   the same, within the window
  ///     shared     what it saw in the owner, whose keys and values serve again; pass no tensors for them
  ///     none       its whole sequence, in both directions; only in a PackedBatch
  virtual Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                        const AttendOptions& options) = 0;

  /// Cross-attention to all of each sequence's source, whose keys and values Model::project_source() gave. It follows
  /// the layer's own mixing, so `queries` [rows, heads, head_dim] are the kept rows already. Gives
  /// [rows, heads * head_dim].
  virtual Tensor attend_to_source(std::int64_t layer, const Tensor& queries, float scale) = 0;

  /// Of a recurrent layer, on its device.
  virtual RecurrentState recurrent_state(std::int64_t layer) = 0;

 protected:
  Batch(Tensor tokens, Tensor segments) : tokens_(std::move(tokens)), segments_(std::move(segments)) {}
  Batch(const Batch&) = default;
  Batch& operator=(const Batch&) = default;

  /// The copy of the positions on a layer's device.
  virtual const Tensor& positions_at(std::int64_t layer) const = 0;

  /// `value` on the device of `rows`. If it has live rows, they are the same as those.
  static Tensor moved_beside(const Tensor& rows, const Tensor& value);

  /// From [rows, ...] to [rows, width].
  static Tensor flat_rows(const Tensor& x);

 private:
  Tensor tokens_;
  Tensor segments_;
  Carrier carrier_ = moved_beside;
};

}  // namespace treadle
