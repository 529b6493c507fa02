// Encoders for the formats of 32 weights. Each takes the float operations of the host's in formats/, in their order,
// and so gives the same blocks. Where the host sums through four lanes, so do these.

#include "backends/gpu/calls/copy.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/mxfp4.cl"
#include "backends/gpu/kernels/view.cl"

#define WEIGHTS 32

IN_MEMORY(LevelCells)

struct Summary {
  float low;
  float high;
  float mean_square;
};

struct Fit {
  float scale;
  /// Of the scale that was tried, and of this one.
  float first_error;
  float error;
};

FUNCTION float lane_sum(const float lanes[4]) { return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]); }
FUNCTION float inverse_or_zero(float value) { return fabs(value) > 1e-30F ? 1 / value : 0; }

/// NaN goes to `low`.
FUNCTION float clamped(float x, float low, float high) { return x > low ? fmin(x, high) : low; }

FUNCTION Summary summarize(const float values[WEIGHTS]) {
  Summary summary = {values[0], values[0], 0};
  float squares[4] = {0, 0, 0, 0};
  for (int i = 0; i < WEIGHTS; ++i) {
    summary.low = fmin(summary.low, values[i]);
    summary.high = fmax(summary.high, values[i]);
    squares[i % 4] += values[i] * values[i];
  }
  summary.mean_square = lane_sum(squares) / WEIGHTS;
  return summary;
}

FUNCTION float peak_of(Summary summary) {
  return copysign(fmax(summary.high, -summary.low), summary.high + summary.low);
}
FUNCTION bool is_in_range(Summary summary) { return summary.mean_square < 1e24F; }

/// Returns the value as it is stored.
FUNCTION float store_f16(WrittenBytes field, float value) {
  const u16 bits = float_to_f16(value);
  AT(u16, field, 0) = bits;
  return f16_to_float(bits);
}

/// The fifth bits, if there are any, and then the low four.
FUNCTION void store_codes(WrittenBytes field, const u32 codes[WEIGHTS], int bits) {
  for (int byte = 0; bits == 5 && byte < WEIGHTS / 8; ++byte) {
    u32 high = 0;
    for (int bit = 0; bit < 8; ++bit) high |= codes[8 * byte + bit] >> 4 << bit;
    AT(u8, field, byte) = u8(high);
  }
  if (bits == 5) field += WEIGHTS / 8;
  for (int i = 0; i < WEIGHTS / 2; ++i) AT(u8, field, i) = u8((codes[i] & 15) | codes[i + WEIGHTS / 2] << 4);
}

FUNCTION void encode_even_levels(const float values[WEIGHTS], Summary summary, int bits, bool has_offset,
                                 WrittenBytes block) {
  const float lowest = has_offset ? 0 : float(-(1 << (bits - 1)));
  const float highest = lowest + float((1 << bits) - 1);
  const float step = has_offset ? fmax((summary.high - summary.low) / highest, two_to(-24)) : peak_of(summary) / lowest;
  const float inverse = inverse_or_zero(store_f16(block, is_in_range(summary) ? step : INFINITY));
  const float offset = has_offset ? store_f16(block + 2, summary.low) : 0;
  u32 codes[WEIGHTS];
  for (int i = 0; i < WEIGHTS; ++i)
    codes[i] = u32(rint(clamped((values[i] - offset) * inverse, lowest, highest)) - lowest);
  store_codes(block + (has_offset ? 4 : 2), codes, bits);
}

FUNCTION void encode_q8_0(const float values[WEIGHTS], Summary summary, WrittenBytes block) {
  const float scale = is_in_range(summary) ? fabs(peak_of(summary)) / 127 : INFINITY;
  const float stored = store_f16(block, scale);
  const float inverse = 1 / scale;
  for (int i = 0; i < WEIGHTS; ++i) {
    const float code = stored != 0 && stored != INFINITY ? values[i] * inverse : 0;
    AT(u8, block, 2 + i) = u8(i32(code + copysign(0.49999997F, code)));
  }
}

FUNCTION int cell_of(float x) { return int(clamped(2 * (x + 128), 0, kLevelCells - 1)); }

FUNCTION void store_nearest(WrittenBytes field, const float values[WEIGHTS], Bytes cells, float scale) {
  const float inverse = inverse_or_zero(scale);
  u32 codes[WEIGHTS];
  for (int i = 0; i < WEIGHTS; ++i) codes[i] = u32(AT(LevelCells, cells, 0).codes[cell_of(values[i] * inverse)]);
  store_codes(field, codes, 4);
}

/// Group::refit_scale(), where a weight's importance is 1 + factor * its square.
FUNCTION Fit refit(const float values[WEIGHTS], Bytes cells, float factor, float scale) {
  const float inverse = inverse_or_zero(scale);
  float errors[4] = {0, 0, 0, 0};
  float pulls[4] = {0, 0, 0, 0};
  float squares[4] = {0, 0, 0, 0};
  for (int i = 0; i < WEIGHTS; ++i) {
    const float importance = 1 + factor * (values[i] * values[i]);
    const float level = AT(LevelCells, cells, 0).levels[cell_of(values[i] * inverse)];
    const float residual = values[i] - level * scale;
    errors[i % 4] += importance * residual * residual;
    pulls[i % 4] += importance * level * residual;
    squares[i % 4] += importance * level * level;
  }
  const float step = lane_sum(pulls) * inverse_or_zero(lane_sum(squares));
  const Fit fit = {scale + step, lane_sum(errors), lane_sum(errors) - step * lane_sum(pulls)};
  return fit;
}

FUNCTION float searched_scale(const float values[WEIGHTS], Summary summary, Bytes cells, const EncodeCall call) {
  if (!is_in_range(summary)) return NAN;
  const float factor = call.emphasis * inverse_or_zero(summary.mean_square);
  Fit best = {0, 0, INFINITY};
  for (int tried = 0; tried < 2 * call.starts; ++tried) {
    const float distance = call.inner + (call.outer - call.inner) * float(tried / 2) / float(call.starts - 1);
    const float end = tried % 2 == 0 ? call.lowest - distance : call.highest + distance;
    const Fit fit = refit(values, cells, factor, peak_of(summary) / end);
    if (fit.error < best.error) best = fit;
  }
  return refit(values, cells, factor, best.scale).scale;
}

/// May change the values.
FUNCTION void encode_mxfp4(float values[WEIGHTS], Summary summary, Bytes cells, WrittenBytes block) {
  bool is_finite = true;
  for (int i = 0; i < WEIGHTS; ++i) is_finite = is_finite && fabs(values[i]) < INFINITY;
  if (!is_finite) {
    AT(u8, block, 0) = u8(255);
    for (int i = 0; i < WEIGHTS / 2; ++i) AT(u8, block, 1 + i) = u8(0x77);
    return;
  }
  // The first candidate puts the peak in [8, 16), and the second is twice as coarse.
  const u32 exponent = (as_uint(fmax(fabs(peak_of(summary)), two_to(-125))) >> 23) - 2;
  for (int i = 0; i < WEIGHTS; ++i) values[i] /= mxfp4_scale(exponent);
  const bool is_coarser = refit(values, cells, 0, 2).first_error < refit(values, cells, 0, 1).first_error;
  AT(u8, block, 0) = u8(exponent + u32(is_coarser));
  store_nearest(block + 1, values, cells, is_coarser ? 2 : 1);
}

/// Each item encodes one block.
KERNEL void encode_blocks(INPUT(source), INPUT(cells), OUTPUT(destination), CALL(EncodeCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.source.width / WEIGHTS);
  if (row >= LIVE_ROWS(call.source)) return;
  const i64 column = GLOBAL_ITEM * WEIGHTS - row * call.source.width;
  const i64 start = row_start(call.source, row);
  float values[WEIGHTS];
  for (int i = 0; i < WEIGHTS; ++i) {
    values[i] = load_float(BYTES(source), start + (column + i) * call.source.step, call.source.dtype);
  }

  WrittenBytes block =
      WRITTEN_BYTES(destination) + (row_start(call.destination, row) + column) / WEIGHTS * call.block_bytes;
  const Summary summary = summarize(values);
  const int dtype = call.destination.dtype;
  if (dtype == DTYPE_Q8_0) {
    encode_q8_0(values, summary, block);
  } else if (dtype == DTYPE_MXFP4) {
    encode_mxfp4(values, summary, BYTES(cells), block);
  } else if (dtype == DTYPE_IQ4_NL) {
    const float scale = store_f16(block, searched_scale(values, summary, BYTES(cells), call));
    store_nearest(block + 2, values, BYTES(cells), scale);
  } else {
    encode_even_levels(values, summary, dtype == DTYPE_Q4_0 || dtype == DTYPE_Q4_1 ? 4 : 5,
                       dtype == DTYPE_Q4_1 || dtype == DTYPE_Q5_1, block);
  }
}
