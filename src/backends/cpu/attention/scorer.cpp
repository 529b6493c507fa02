#include "backends/cpu/attention/scorer.h"

namespace treadle::cpu_backend::tiled {

void fill_result(const Context& context, Address result, std::int64_t count, float value) {
  constexpr std::int64_t kTaskFloats = 512 << 10;
  context.for_each(ceil_divide(count, kTaskFloats), [&](std::int64_t task, int /*thread*/) {
    float* first = reinterpret_cast<float*>(result.host()) + task * kTaskFloats;
    const std::int64_t own = std::min(kTaskFloats, count - task * kTaskFloats);
    if (value == 0) {
      fill_zeros(first, own);
    } else {
      std::fill_n(first, own, value);
    }
  });
}

Scorer::Scorer(const Context& context, const ops::Attention& op, Layouts inputs, ScratchPlan& scratch)
    : kernels_(context.isa->attention), op_(op), n_(op.sizes(inputs)) {
  for (int role = 0; role < Roles::kRoles; ++role) {
    if (!has(role)) continue;
    layouts_.at(role) = inputs[op.given.index(role)];
    if (role < Roles::kKeyMask) floats_.at(role).emplace(context, layouts_.at(role), axes_of(role));
  }
  if (!has_terms()) return;
  terms_ = TilePart(context, scratch, kernels_->panel, kBlockKeys);
  factors_ = TilePart(context, scratch, kernels_->panel, n_.table_width);
  places_ = scratch.add<std::int64_t>(kBlockKeys, context.threads);
}

std::int64_t Scorer::integer(const Launch& launch, int role, std::int64_t at, std::int64_t otherwise) const {
  return has(role) ? index_at(layouts_.at(role), input(launch, role), at) : otherwise;
}

void Scorer::require_sequences(const Launch& launch) const {
  for (std::int64_t own = 0; own < n_.sequences; ++own) {
    op_.require_span("query_offsets", integer(launch, Roles::kQueryOffsets, own, 0),
                     integer(launch, Roles::kQueryOffsets, own + 1, n_.queries), n_.queries);
    const std::int64_t first = integer(launch, Roles::kKeyOffsets, own, 0);
    const std::int64_t end = integer(launch, Roles::kKeyOffsets, own + 1, n_.keys);
    op_.require_span("key_offsets", first, end, n_.keys);
    for (std::int64_t batch = 0; batch < n_.batch; ++batch) {
      op_.require_span("key_lengths", 0, integer(launch, Roles::kKeyLengths, batch * n_.sequences + own, 0),
                       end - first);
    }
  }
}

Sequence Scorer::sequence(const Launch& launch, std::int64_t index) const {
  const std::int64_t own = index % n_.sequences;
  const std::int64_t first_query = integer(launch, Roles::kQueryOffsets, own, 0);
  const std::int64_t first_key = integer(launch, Roles::kKeyOffsets, own, 0);
  const std::int64_t room = integer(launch, Roles::kKeyOffsets, own + 1, n_.keys) - first_key;
  return {index / n_.sequences, first_query, integer(launch, Roles::kQueryOffsets, own + 1, n_.queries) - first_query,
          first_key, integer(launch, Roles::kKeyLengths, index, room)};
}

Keys Scorer::in_window(const Site& site, const HeadRun& rows) const {
  const Sequence& sequence = site.sequence;
  const Keys window{sequence.position(rows.token(0)) - op_.before,
                    sequence.position(rows.token(rows.count - 1)) + op_.after + 1};
  return window.within({0, sequence.keys});
}

const std::byte* Scorer::mask(const Site& site) const {
  const Layout& layout = layouts_[Roles::kKeyMask];
  return input(site.launch, Roles::kKeyMask) + row_offset(layout, site.sequence.batch) +
         site.sequence.first_key * layout.strides[-1];
}

Keys Scorer::unmasked(const Site& site, std::int64_t first, std::int64_t size) const {
  Keys keys{first, std::min(first + size, site.sequence.keys)};
  if (!has(Roles::kKeyMask)) return keys;
  const std::byte* entries = mask(site);
  const std::int64_t step = layouts_[Roles::kKeyMask].strides[-1];
  while (!keys.empty() && entries[keys.first * step] == std::byte{0}) ++keys.first;
  while (!keys.empty() && entries[(keys.end - 1) * step] == std::byte{0}) --keys.end;
  return keys;
}

void Scorer::read_keys(const Site& site, int role, Keys keys, AttentionTile out) const {
  if (!has(Roles::kKeyMask)) {
    read(site, role, site.run(keys), out);
    return;
  }
  const std::byte* entries = mask(site);
  const std::int64_t step = layouts_[Roles::kKeyMask].strides[-1];
  for (std::int64_t first = keys.first; first < keys.end;) {
    std::int64_t end = first;
    while (end < keys.end && entries[end * step] != std::byte{0}) ++end;
    read(site, role, site.run({first, end}), from_row(out, first - keys.first));
    if (end < keys.end) fill_zeros(from_row(out, end - keys.first).data, out.stride);
    first = end + 1;
  }
}

/// Numbers the positions so that their differences are offsets in the table.
std::int64_t Scorer::place(std::int64_t position) const {
  const std::int64_t width = op_.grid_width;
  if (width == 0) return position;
  const std::int64_t line = position >= 0 ? position / width : -ceil_divide(-position, width);
  return position + line * (width - 1);
}

AttentionTile Scorer::read_relative(const Site& site, const HeadRun& rows, Keys keys) const {
  std::int64_t* places = places_.in(site.launch, site.thread);
  for (std::int64_t key = keys.first; key < keys.end; ++key) places[key - keys.first] = place(key);
  const AttentionTile queries = factors_.in(site);
  if (!has(Roles::kRelativeQueries)) {
    queries.data[0] = 1;
    return {queries.data, 0};
  }
  read(site, Roles::kRelativeQueries, rows, queries);
  return queries;
}

PickedRows Scorer::table_rows(const Site& site, const HeadRun& rows, std::int64_t row, Keys keys) const {
  const std::int64_t offset = floats_[Roles::kTable]->offset(rows.batch, 0, rows.head(row));
  return {.table = reinterpret_cast<const float*>(input(site.launch, Roles::kTable) + offset),
          .stride = layouts_[Roles::kTable].strides[-2],
          .width = n_.table_width,
          .places = places_.in(site.launch, site.thread),
          .count = keys.count(),
          .shift = op_.origin - place(site.sequence.position(rows.token(row))),
          .last = n_.table_rows - 1};
}

bool Scorer::gather_terms(const Site& site, const HeadRun& rows, Keys keys) const {
  const AttentionTile terms = terms_.in(site);
  if (has(Roles::kBias)) {
    floats_[Roles::kBias]->read(input(site.launch, Roles::kBias), rows, site.sequence.first_key + keys.first,
                                keys.count(), terms);
    bool is_hidden = true;
    for (std::int64_t row = 0; row < rows.count && is_hidden; ++row) {
      const float* bias = from_row(terms, row).data;
      is_hidden = std::count(bias, bias + keys.count(), kHidden) == keys.count();
    }
    if (is_hidden) return false;
  } else {
    fill_zeros(terms.data, rows.count * terms.stride);
  }
  if (has(Roles::kSlopes)) {
    const AttentionTile slopes = factors_.in(site);
    read(site, Roles::kSlopes, rows, slopes);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      kernels_->add_distances(keys.first - site.sequence.position(rows.token(row)), -*from_row(slopes, row).data,
                              from_row(terms, row).data, keys.count());
    }
  }
  if (has(Roles::kTable)) {
    for_each_relative(site, rows, keys, [&](std::int64_t row, const float* query, const PickedRows& table) {
      kernels_->add_dots(table, query, from_row(terms, row).data);
    });
  }
  return true;
}

void Scorer::hide(const Site& site, const HeadRun& rows, Keys keys, float* scores, std::int64_t row_step,
                  std::int64_t key_step) const {
  const auto position = [&](std::int64_t row) { return site.sequence.position(rows.token(row)); };
  const auto set = [&](std::int64_t row, Keys some) {
    for (std::int64_t key = some.first; key < some.end; ++key)
      scores[row * row_step + (key - keys.first) * key_step] = kHidden;
  };
  if (keys.first < position(rows.count - 1) - op_.before || keys.end > position(0) + op_.after + 1) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const std::int64_t own = position(row);
      set(row, keys.within({keys.first, own - op_.before}));
      set(row, keys.within({own + op_.after + 1, keys.end}));
    }
  }
  if (!has(Roles::kKeyMask)) return;
  const std::byte* shown = mask(site);
  const std::int64_t step = layouts_[Roles::kKeyMask].strides[-1];
  for (std::int64_t key = keys.first; key < keys.end; ++key) {
    if (shown[key * step] != std::byte{0}) continue;
    for (std::int64_t row = 0; row < rows.count; ++row) set(row, {key, key + 1});
  }
}

bool Scorer::score_panel(const Site& site, const HeadRun& rows, Keys keys, float* queries, AttentionTile key_rows,
                         AttentionTile scores, float* cap_slopes) const {
  if (has_terms() && !gather_terms(site, rows, keys)) return false;
  const std::int64_t panel = kernels_->panel;
  kernels_->multiply(
      {key_rows.data, key_rows.stride, 1, {queries, panel}, scores, keys.count(), panel, n_.head_dim, false});
  if (op_.soft_cap != 0) kernels_->cap(scores, keys.count(), panel, op_.soft_cap, cap_slopes);
  if (has_terms()) kernels_->transpose(terms_.in(site), rows.count, keys.count(), 1, true, scores);
  hide(site, rows, keys, scores.data, 1, scores.stride);
  return true;
}

bool Scorer::score_rows(const Site& site, const HeadRun& rows, Keys keys, AttentionTile queries, AttentionTile key_rows,
                        AttentionTile scores) const {
  if (has_terms() && !gather_terms(site, rows, keys)) return false;
  kernels_->dot_rows(queries, rows.count, key_rows, keys.count(), n_.head_dim, scores);
  if (op_.soft_cap != 0) kernels_->cap(scores, rows.count, keys.count(), op_.soft_cap, nullptr);
  for (std::int64_t row = 0; row < rows.count && has_terms(); ++row) {
    kernels_->add_scaled(from_row(terms_.in(site), row).data, 1, from_row(scores, row).data, keys.count());
  }
  hide(site, rows, keys, scores.data, scores.stride, 1);
  return true;
}

}  // namespace treadle::cpu_backend::tiled
