// Work shared by the LANES items of a subgroup, or by a whole group. Without HAS_SUBGROUPS, values travel through
// shared memory between barriers, so every item of the group must make the same calls. Both ways give the same bits.

#define SUBGROUPS (GROUP_SIZE / LANES)
#define SUBGROUP (ITEM / LANES)
#define LANE (ITEM % LANES)

/// Declares `exchange`, which these functions take, at the top of a kernel.
#define DECLARE_EXCHANGE SHARED float exchange[HAS_SUBGROUPS ? SUBGROUPS : GROUP_SIZE]

enum Fold { kFoldSum, kFoldMax };

/// The maximum ignores NaN.
FUNCTION float fold(int how, float a, float b) { return how == kFoldSum ? a + b : fmax(a, b); }

/// The value of one lane of this subgroup.
FUNCTION float shuffle_from(LOCAL float* exchange, float value, int lane) {
#if HAS_SUBGROUPS
  return NATIVE_SHUFFLE(value, lane);
#else
  exchange[ITEM] = value;
  BARRIER();
  value = exchange[ITEM - LANE + lane];
  BARRIER();
  return value;
#endif
}

/// Folds each run of `lanes` lanes, a power of two, as a tree. Every lane gets its run's result.
FUNCTION float fold_lanes(LOCAL float* exchange, int how, float value, int lanes) {
#if HAS_SUBGROUPS
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = fold(how, value, shuffle_from(exchange, value, LANE ^ distance));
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
FUNCTION float fold_items(LOCAL float* exchange, int how, float value, int items) {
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

/// Every item gets the group's result.
FUNCTION float fold_group(LOCAL float* exchange, int how, float value) {
  return fold_items(exchange, how, value, GROUP_SIZE);
}

FUNCTION float subgroup_sum(LOCAL float* exchange, float value) { return fold_lanes(exchange, kFoldSum, value, LANES); }
FUNCTION float subgroup_max(LOCAL float* exchange, float value) { return fold_lanes(exchange, kFoldMax, value, LANES); }
FUNCTION float group_sum(LOCAL float* exchange, float value) { return fold_group(exchange, kFoldSum, value); }
FUNCTION float group_max(LOCAL float* exchange, float value) { return fold_group(exchange, kFoldMax, value); }
