// Work shared by the LANES items of a subgroup, or by a whole group. Without HAS_SUBGROUPS, values travel through
// shared memory between barriers, so every item of the group must make the same calls. Both ways give the same bits.

#include "backends/gpu/kernels/fold.cl"

#define SUBGROUPS (GROUP_SIZE / LANES)
#define SUBGROUP (ITEM / LANES)
#define LANE (ITEM % LANES)

/// Declares `exchange`, which these functions take, at the top of a kernel.
#define DECLARE_EXCHANGE SHARED float exchange[HAS_SUBGROUPS ? SUBGROUPS : GROUP_SIZE]

typedef LOCAL float* Exchange;

/// Folds each run of `lanes` lanes, a power of two, as a tree. Every lane gets its run's result.
FUNCTION float fold_lanes(Exchange exchange, int how, float value, int lanes) {
#if HAS_SUBGROUPS
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = fold(how, value, NATIVE_SHUFFLE(value, LANE ^ distance));
  }
#else
  exchange[ITEM] = value;
  BARRIER();
  if (ITEM % lanes == 0) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      for (int at = ITEM; at < ITEM + distance; ++at) exchange[at] = fold(how, exchange[at], exchange[at + distance]);
    }
  }
  BARRIER();
  value = exchange[ITEM - ITEM % lanes];
  BARRIER();
#endif
  return value;
}

/// The same for each run of `items`, which is a power of two or the whole group.
FUNCTION float fold_items(Exchange exchange, int how, float value, int items) {
  value = fold_lanes(exchange, how, value, items < LANES ? items : LANES);
  if (HAS_SUBGROUPS && items <= LANES) return value;
  if (LANE == 0) exchange[SUBGROUP] = value;
  BARRIER();
  if (items > LANES) {
    const int first = (ITEM - ITEM % items) / LANES;
    value = exchange[first];
    for (int next = 1; next < items / LANES; ++next) value = fold(how, value, exchange[first + next]);
  }
  BARRIER();
  return value;
}
