// Turns pairs of channels, for RoPE itself and for the kernels that it is fused into.

#include "backends/gpu/calls/rope.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

/// The first (0) or the second (1) channel of a pair.
FUNCTION i64 channel_of_pair(const Rotation rotation, i64 pair, int which) {
  return rotation.is_interleaved != 0 ? 2 * pair + which : pair + which * rotation.table.width;
}

FUNCTION float2 turned_pair(const Rotation rotation, Bytes x, Bytes table, i64 row, i64 pair) {
  const i64 start = row_start(rotation.x, row);
  const float a = load_float(x, start + channel_of_pair(rotation, pair, 0) * rotation.x.step, rotation.x.dtype);
  const float b = load_float(x, start + channel_of_pair(rotation, pair, 1) * rotation.x.step, rotation.x.dtype);
  const i64 cosines = 2 * quotient(row, rotation.heads_per_turn);
  const i64 column = pair * rotation.table.step;
  const float cosine = load_float(table, row_start(rotation.table, cosines) + column, rotation.table.dtype);
  const float sine =
      rotation.direction * load_float(table, row_start(rotation.table, cosines + 1) + column, rotation.table.dtype);
  return make_float2(a * cosine - b * sine, a * sine + b * cosine);
}

/// Any channel of a row, whether it turns or not.
FUNCTION float turned_channel(const Rotation rotation, Bytes x, Bytes table, i64 row, i64 channel) {
  const i64 pairs = rotation.table.width;
  if (channel >= 2 * pairs) {
    return load_float(x, row_start(rotation.x, row) + channel * rotation.x.step, rotation.x.dtype);
  }
  const i64 pair = rotation.is_interleaved != 0 ? channel / 2 : (channel < pairs ? channel : channel - pairs);
  const float2 turned = turned_pair(rotation, x, table, row, pair);
  return channel == channel_of_pair(rotation, pair, 0) ? turned.x : turned.y;
}
