// An item for each channel of each token. The state is overwritten by a second launch, once all have read it.

#include "backends/gpu/calls/slot_recurrence.h"

#define SLOT_CONV_PARAMETERS INPUT(x), INPUT(positions), INPUT(slots), OUTPUT(state), CALL(SlotConvCall)

struct Channel {
  /// Each at this item's channel. `state` is also at its token's slot.
  Bytes x;
  WrittenBytes state;
  Bytes positions;
  Bytes slots;
  i64 token;
  i64 index;
  int slot;
};

/// False for a token that is dead, or whose slot is a fault.
FUNCTION bool find_channel(Channel* channel, const SlotConvCall call, i64 item, i64 live_tokens, Faults faults, Bytes x,
                           WrittenBytes state, Bytes positions, Bytes slots) {
  channel->token = quotient(item, call.channels);
  if (channel->token >= live_tokens) return false;
  channel->index = item - channel->token * call.channels;
  channel->slot = AT(i32, slots, channel->token * call.places.slot_stride);
  if (!is_within(faults, kBadIndex, channel->slot, call.places.slots)) return false;
  channel->x = x + 4 * channel->index;
  channel->state = state + 4 * (channel->slot * call.carried * call.channels + channel->index);
  channel->positions = positions;
  channel->slots = slots;
  return true;
}

#define FIND_CHANNEL(channel, live_tokens)                                                                        \
  find_channel(channel, call, GLOBAL_ITEM, live_tokens, FAULTS, BYTES(x), WRITTEN_BYTES(state), BYTES(positions), \
               BYTES(slots))

/// The input from `steps` steps before the token.
FUNCTION float sample_before(const Channel* channel, const SlotConvCall call, i64 steps) {
  i64 token = channel->token;
  for (; steps > 0 && token > 0 && AT(i32, channel->slots, (token - 1) * call.places.slot_stride) == channel->slot;
       --steps) {
    --token;
  }
  if (steps == 0) return AT(float, channel->x, token * call.x_stride);
  if (AT(i32, channel->positions, token * call.places.position_stride) == 0) return 0;
  return AT(float, channel->state, (call.carried - steps) * call.channels);
}

KERNEL void slot_conv(INPUT(taps), OUTPUT(result), SLOT_CONV_PARAMETERS) {
  Channel channel;
  if (!FIND_CHANNEL(&channel, LIVE_COUNT(call.places.tokens))) return;
  float sum = 0;
  for (i64 tap = 0; tap <= call.carried; ++tap) {
    const float factor = ELEMENT(float, taps, tap * call.tap_stride + channel.index);
    sum = fma(factor, sample_before(&channel, call, call.carried - tap), sum);
  }
  ELEMENT(float, result, GLOBAL_ITEM) = sum;
}

/// The last token of each sequence does it.
KERNEL void keep_latest_samples(SLOT_CONV_PARAMETERS) {
  const i64 live_tokens = LIVE_COUNT(call.places.tokens);
  Channel channel;
  if (!FIND_CHANNEL(&channel, live_tokens)) return;
  const i64 next = channel.token + 1;
  if (next < live_tokens && AT(i32, channel.slots, next * call.places.slot_stride) == channel.slot) return;
  for (i64 step = 0; step < call.carried; ++step) {
    AT(float, channel.state, step * call.channels) = sample_before(&channel, call, call.carried - 1 - step);
  }
}
