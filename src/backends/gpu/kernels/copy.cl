#include "backends/gpu/calls/copy.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

FUNCTION void convert_element(GLOBAL const u8* source, i64 from, int source_type, GLOBAL u8* destination, i64 to,
                              int type) {
  if (source_type == type) {
    move_element(source, from, destination, to, type);
  } else if (is_integer(type)) {
    store_integer(destination, to, type,
                  is_integer(source_type) ? load_integer(source, from, source_type)
                                          : float_to_integer(load_float(source, from, source_type)));
  } else {
    store_float(destination, to, type,
                is_integer(source_type) ? (float)load_integer(source, from, source_type)
                                        : load_float(source, from, source_type));
  }
}

KERNEL void copy_elements(INPUT(source), OUTPUT(destination), CALL(CopyCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.source)) return;
  convert_element(BYTES(source), row_start(call.source, GLOBAL_ITEM), call.source.dtype, WRITTEN_BYTES(destination),
                  row_start(call.destination, GLOBAL_ITEM), call.destination.dtype);
}
