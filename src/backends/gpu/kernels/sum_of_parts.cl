#include "backends/gpu/calls/matmul.h"
#include "backends/gpu/kernels/elements.cl"

KERNEL void sum_of_parts(INPUT(parts), OUTPUT(result), CALL(SumOfPartsCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  float sum = 0;
  for (i64 part = 0; part < call.parts; ++part) sum += ELEMENT(float, parts, part * call.count + GLOBAL_ITEM);
  store_float(WRITTEN_BYTES(result), GLOBAL_ITEM, call.dtype, sum);
}
