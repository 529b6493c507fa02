// What the kernels have in common in which each item works on one element.

#include "backends/gpu/calls/elementwise.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

// This item's element of an operand, whose view has the same name in `call`.
#define OWN_FLOAT(name) load_float(BYTES(name), row_start(call.name, GLOBAL_ITEM), call.name.dtype)
#define OWN_INTEGER(name) load_integer(BYTES(name), row_start(call.name, GLOBAL_ITEM), call.name.dtype)
#define OWN_BITS(name) load_bits(BYTES(name), row_start(call.name, GLOBAL_ITEM), call.name.dtype)
