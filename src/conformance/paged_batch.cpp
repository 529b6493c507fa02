#include "conformance/paged_batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/sizes.h"
#include "conformance/elements.h"
#include "core/tensor_data.h"
#include "formats/format.h"

namespace treadle::conformance {
namespace {

using Indices = std::vector<std::int32_t>;

/// `filled` holds the number of slots in use in each page.
Tensor draw_pages(Random& random, const PagedBatch& batch, const std::vector<std::int64_t>& filled) {
  const Shape shape = {std::ssize(filled), batch.kv_heads, kPageTokens, batch.head_dim};
  std::vector<std::byte> bytes = bytes_of(floats(random, shape, batch.cache));
  const std::int64_t slot_bytes = stored_bytes(batch.cache, batch.head_dim);
  for (std::int64_t slot = 0; slot * slot_bytes < std::ssize(bytes); ++slot) {
    if (slot % kPageTokens < filled[slot / kPageTokens / batch.kv_heads]) continue;
    std::fill_n(bytes.begin() + slot * slot_bytes, slot_bytes, kPoison);
  }
  return from_bytes(bytes, shape, batch.cache, reference());
}

}  // namespace

std::string params(const PagedBatch& batch) {
  std::string sequences;
  for (const Stretch& stretch : batch.sequences) {
    sequences += fmt::format("{}{}+{}", sequences.empty() ? "" : ",", stretch.past, stretch.tokens);
  }
  return fmt::format(
      "cache={},sequences=[{}],heads={},kv_heads={},head_dim={},dtype={},view={},dead_rows={},growth={},scattered={:d}",
      name(batch.cache), sequences, batch.heads, batch.kv_heads, batch.head_dim, name(batch.dtype), name(batch.view),
      batch.dead_rows, batch.growth, batch.scattered);
}

Operands draw_paged_batch(Random& random, const PagedBatch& batch, bool written) {
  std::int64_t page_count = 1;
  std::int64_t table_width = 1;
  for (const Stretch& stretch : batch.sequences) {
    const std::int64_t most = ceil_divide(stretch.past + batch.growth + stretch.tokens, kPageTokens);
    page_count += most;
    table_width = std::max(table_width, most + 1);
  }
  Indices free_pages(page_count);
  std::iota(free_pages.begin(), free_pages.end(), 0);
  random.shuffle(free_pages);
  std::vector<Stretch> stretches = batch.sequences;
  random.shuffle(stretches);

  Indices table(stretches.size() * table_width, -1);
  std::vector<std::int64_t> filled(page_count);
  std::vector<std::pair<std::int32_t, std::int32_t>> places;
  for (std::int32_t sequence = 0; sequence < std::ssize(stretches); ++sequence) {
    const std::int64_t past = stretches[sequence].past + random.integer(0, batch.growth);
    for (std::int32_t position = 0; position < past + stretches[sequence].tokens; ++position) {
      std::int32_t& page = table[sequence * table_width + position / kPageTokens];
      if (page < 0) {
        page = free_pages.back();
        free_pages.pop_back();
      }
      if (written || position < past) ++filled[page];
      if (position >= past) places.emplace_back(sequence, position);
    }
  }
  if (batch.scattered) random.shuffle(places);

  const std::int64_t live = std::ssize(places);
  const std::int64_t rows = live + batch.dead_rows;
  Indices sequences(rows, -1);
  Indices positions(rows, -1);
  for (std::int64_t row = 0; row < live; ++row) std::tie(sequences[row], positions[row]) = places[row];

  // Repeating an index would put two tokens in one place.
  const View index_view = batch.view == View::broadcast || batch.view == View::splat ? View::dense : batch.view;
  const auto indices = [&](const Indices& values, const Shape& shape) {
    return viewed(from_values(values, shape, reference()), index_view);
  };
  const auto heads = [&](std::int64_t count) {
    return viewed(with_poisoned_rows(floats(random, {rows, count, batch.head_dim}, batch.dtype), live), batch.view);
  };
  return {{draw_pages(random, batch, filled), true},
          draw_pages(random, batch, filled),
          indices(positions, {rows}),
          indices(sequences, {rows}),
          indices(table, {std::ssize(stretches), table_width}),
          heads(batch.heads),
          heads(batch.kv_heads),
          heads(batch.kv_heads),
          row_limit(live)};
}

PagedInputs::PagedInputs(std::span<const Tensor> operands, const PagedBatch& batch) : pages{operands[0], operands[1]} {
  const auto rows = [&](const Tensor& x) { return batch.dead_rows > 0 ? with_live_rows(x, operands[8]) : x; };
  places = {rows(operands[2]), rows(operands[3]), operands[4]};
  queries = rows(operands[5]);
  keys = rows(operands[6]);
  values = rows(operands[7]);
}

}  // namespace treadle::conformance
