// The dialect in OpenCL C 1.2. dialect.cl says what each name means.

#pragma OPENCL FP_CONTRACT OFF

typedef long i64;
typedef ulong u64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define UNROLL _Pragma("unroll")
#define UNROLL_FOR_REGISTERS
#define NEVER_UNROLL
#define UNROLL_FOR_LOADS

#include "backends/gpu/kernels/dialect_c.cl"

#define i8(x) ((i8)(x))
#define u8(x) ((u8)(x))
#define u16(x) ((u16)(x))
#define i32(x) ((i32)(x))
#define u32(x) ((u32)(x))
#define i64(x) ((i64)(x))
#define u64(x) ((u64)(x))
#define int(x) ((int)(x))
#define float(x) ((float)(x))

#define ITEM ((int)get_local_id(0))
#define GROUP_OF_DISPATCH ((i64)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define make_float2(x, y) ((float2)(x, y))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define make_uint4(x, y, z, w) ((uint4)(x, y, z, w))

FUNCTION float f16_to_float(ushort bits) { return vload_half(0, (const __private half*)&bits); }

FUNCTION ushort float_to_f16(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (__private half*)&bits);
  return bits;
}

#define COMPARE_AND_SWAP(place, expected, wanted) atomic_cmpxchg(&(place), expected, wanted)
