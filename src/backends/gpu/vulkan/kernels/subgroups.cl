// Folds over subgroups of any width. Partners within a subgroup trade values by a shuffle, and those farther apart
// through shared memory, so every item of the group must make the same calls. Every width gives the same bits.

#include "backends/gpu/kernels/fold.cl"

shared float exchanged[GROUP_SIZE];

/// Shared memory cannot be passed round, so this stands for it.
#define Exchange int
#define DECLARE_EXCHANGE const Exchange exchange = 0

/// Folds each run of `items`, a power of two, as a tree. Every item gets its run's result.
float fold_items(Exchange exchange, int how, float value, int items) {
  int distance = 1;
  if (HAS_SUBGROUPS) {
    for (; distance < min(items, int(gl_SubgroupSize)); distance *= 2) {
      value = fold(how, value, subgroupShuffleXor(value, distance));
    }
  }
  for (; distance < items; distance *= 2) {
    exchanged[ITEM] = value;
    BARRIER();
    value = fold(how, value, exchanged[ITEM ^ distance]);
    BARRIER();
  }
  return value;
}

#define fold_lanes fold_items
