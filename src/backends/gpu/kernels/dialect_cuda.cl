// The dialect for NVRTC, which is given no headers.

#include "backends/gpu/kernels/dialect_cuda_like.cl"

/// Unless it is told how many groups must fit a multiprocessor, the compiler may spill registers to fit more.
#ifdef RESIDENT_GROUPS
#undef KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, RESIDENT_GROUPS)
#endif

#define NATIVE_SHUFFLE(bits, lane) __shfl_sync(0xFFFFFFFFU, bits, lane)
#define NATIVE_BYTE_DOT(a, b, sum) __dp4a(a, b, sum)

#if HAS_OVERLAP
/// Lets the next kernel start too.
#define AWAIT_EARLIER() asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory")

FUNCTION void prefetch_bytes(const unsigned char* first, int count) {
  if (count > 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(count));
}
#endif

FUNCTION float f16_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FUNCTION unsigned short float_to_f16(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
