#include "backends/gpu/calls/recurrent.h"
#include "backends/gpu/kernels/elements.cl"

FUNCTION float sample_at(Bytes data, const Timeline line, i64 sequence, i64 t, i64 channel) {
  return load_float(data, sequence * line.sequence + t * line.time + channel * line.channel, line.dtype);
}

/// The history is the state and then the input.
FUNCTION float history_at(Bytes x, Bytes state, const CausalConvCall call, i64 sequence, i64 t, i64 channel) {
  return t < call.carried ? sample_at(state, call.state, sequence, t, channel)
                          : sample_at(x, call.x, sequence, t - call.carried, channel);
}

/// An item for each element of the history. It makes the output whose taps start there, or else the new state.
KERNEL void causal_conv(INPUT(x), INPUT(taps), INPUT(state), OUTPUT(result), OUTPUT(new_state), CALL(CausalConvCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.channels);
  const i64 sequence = quotient(row, call.time + call.carried);
  if (sequence >= call.batch) return;
  const i64 channel = GLOBAL_ITEM - row * call.channels;
  const i64 t = row - sequence * (call.time + call.carried);

  if (t >= call.time) {
    const i64 at = (sequence * call.carried + t - call.time) * call.channels + channel;
    ELEMENT(float, new_state, at) = history_at(BYTES(x), BYTES(state), call, sequence, t, channel);
    return;
  }
  float sum = 0;
  for (i64 tap = 0; tap <= call.carried; ++tap) {
    sum = fma(sample_at(BYTES(taps), call.taps, 0, tap, channel),
              history_at(BYTES(x), BYTES(state), call, sequence, t + tap, channel), sum);
  }
  store_float(WRITTEN_BYTES(result), (sequence * call.time + t) * call.channels + channel, call.x.dtype, sum);
}
