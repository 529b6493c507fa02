#pragma once

// What the drivers of attention share: the sequences, which keys a query sees, and their scores.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "backends/cpu/attention/head_rows.h"
#include "ops/attention.h"

namespace treadle::cpu_backend::tiled {

using Roles = ops::AttentionRoles;

inline constexpr float kHidden = -std::numeric_limits<float>::infinity();

/// No more keys than this are scored at a time. They are always cut at fixed positions of their sequence.
inline constexpr std::int64_t kBlockKeys = 128;

/// The lines of a panel of scores; a transpose may go a few past the last key.
inline constexpr std::int64_t kPanelLines = kBlockKeys + 4;

/// Positions in a sequence.
struct Keys {
  std::int64_t first;
  std::int64_t end;

  std::int64_t count() const { return end - first; }
  bool empty() const { return first >= end; }
  Keys within(Keys other) const { return {std::max(first, other.first), std::min(end, other.end)}; }
};

struct Sequence {
  std::int64_t batch;
  std::int64_t first_query;
  std::int64_t queries;
  std::int64_t first_key;
  std::int64_t keys;

  std::int64_t position(std::int64_t query) const { return query + keys - queries; }
};

/// One thread's work on one KV head of one sequence.
struct Site {
  const Launch& launch;
  Sequence sequence;
  std::int64_t kv_head;
  int thread;

  HeadRun run(Keys keys) const { return {sequence.batch, sequence.first_key, kv_head, 1, keys.first, keys.count()}; }
};

inline HeadRows::Axes axes_of(int role) {
  return role == Roles::kBias || role == Roles::kTable ? HeadRows::Axes::heads_first : HeadRows::Axes::tokens_first;
}

/// Sets every element of an f32 result, on several threads.
void fill_result(const Context& context, Address result, std::int64_t count, float value);

/// Room for a tile for each thread.
class TilePart {
 public:
  TilePart() = default;
  TilePart(const Context& context, ScratchPlan& scratch, std::int64_t rows, std::int64_t width)
      : stride_(tile_stride(*context.isa->attention, width)),
        part_(scratch.add<float>(rows * stride_, context.threads)) {}

  AttentionTile in(const Site& site) const { return {part_.in(site.launch, site.thread), stride_}; }

 private:
  std::int64_t stride_ = 0;
  ScratchPlan::Part<float> part_;
};

class Scorer {
 public:
  Scorer(const Context& context, const ops::Attention& op, Layouts inputs, ScratchPlan& scratch);

  const ops::Attention& op() const { return op_; }
  const ops::AttentionSizes& sizes() const { return n_; }
  bool has(int role) const { return op_.given.has(role); }

  /// The KV heads that have any query heads.
  std::int64_t kv_heads() const { return n_.heads / n_.group; }

  /// Throws IndexError if an offset or a length is out of range. Only then may sequence() be called.
  void require_sequences(const Launch& launch) const;

  /// `index` counts over the batch and then its sequences.
  Sequence sequence(const Launch& launch, std::int64_t index) const;

  HeadRun all_rows(const Site& site) const {
    const Sequence& sequence = site.sequence;
    return {sequence.batch, sequence.first_query, site.kv_head, n_.group, 0, sequence.queries * n_.group};
  }

  /// Where a row lies in a dense [..., queries, heads].
  std::int64_t row_index(const HeadRun& rows, std::int64_t row) const {
    return (rows.batch * n_.queries + rows.first_token + rows.token(row)) * n_.heads + rows.head(row);
  }

  /// From the first to the last key that is in the window of any of `rows`.
  Keys in_window(const Site& site, const HeadRun& rows) const;

  /// The block of `size` keys from `first` on, without those at either end that the key mask hides.
  Keys unmasked(const Site& site, std::int64_t first, std::int64_t size) const;

  void read(const Site& site, int role, const HeadRun& rows, AttentionTile out) const {
    floats_.at(role)->read(input(site.launch, role), rows, out);
  }

  /// Keys or values. Those that the key mask hides are zeros.
  void read_keys(const Site& site, int role, Keys keys, AttentionTile out) const;

  /// Scores a panel of rows, whose scaled queries are [head_dim][panel], as [keys][panel]. Returns false, having done
  /// nothing, if the bias hides every key. `cap_slopes` may be null.
  bool score_panel(const Site& site, const HeadRun& rows, Keys keys, float* queries, AttentionTile key_rows,
                   AttentionTile scores, float* cap_slopes) const;

  /// The same for at most a panel of rows that are not transposed, as [rows][keys].
  bool score_rows(const Site& site, const HeadRun& rows, Keys keys, AttentionTile queries, AttentionTile key_rows,
                  AttentionTile scores) const;

  /// Calls visit(row, its relative query, the rows of the table for `keys`).
  template <class Visit>
  void for_each_relative(const Site& site, const HeadRun& rows, Keys keys, const Visit& visit) const {
    const AttentionTile queries = read_relative(site, rows, keys);
    for (std::int64_t row = 0; row < rows.count; ++row)
      visit(row, from_row(queries, row).data, table_rows(site, rows, row, keys));
  }

 private:
  const std::byte* input(const Launch& launch, int role) const { return launch.inputs[op_.given.index(role)].host(); }
  std::int64_t integer(const Launch& launch, int role, std::int64_t at, std::int64_t otherwise) const;
  const std::byte* mask(const Site& site) const;
  std::int64_t place(std::int64_t position) const;
  AttentionTile read_relative(const Site& site, const HeadRun& rows, Keys keys) const;
  PickedRows table_rows(const Site& site, const HeadRun& rows, std::int64_t row, Keys keys) const;
  bool has_terms() const { return has(Roles::kBias) || has(Roles::kSlopes) || has(Roles::kTable); }
  bool gather_terms(const Site& site, const HeadRun& rows, Keys keys) const;
  void hide(const Site& site, const HeadRun& rows, Keys keys, float* scores, std::int64_t row_step,
            std::int64_t key_step) const;

  const AttentionKernels* kernels_;
  ops::Attention op_;
  ops::AttentionSizes n_;
  std::array<Layout, Roles::kRoles> layouts_;
  std::array<std::optional<HeadRows>, Roles::kKeyMask> floats_;
  /// [rows][keys]: the sum of what is added to the scores.
  TilePart terms_;
  /// Each row's slope, or its relative query.
  TilePart factors_;
  ScratchPlan::Part<std::int64_t> places_;
};

}  // namespace treadle::cpu_backend::tiled
