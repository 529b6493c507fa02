// What the dialect has in common in CUDA and HIP. dialect.cl says what each name means.

typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define FUNCTION static __device__ inline __attribute__((always_inline))
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_FOR_REGISTERS UNROLL
#define NEVER_UNROLL _Pragma("unroll 1")
#define UNROLL_FOR_LOADS _Pragma("unroll 4")

#include "backends/gpu/kernels/dialect_c.cl"

#define ITEM ((int)threadIdx.x)
#define GROUP_OF_DISPATCH ((i64)blockIdx.x)
#define BARRIER() __syncthreads()

#define as_float(bits) __uint_as_float((unsigned)(bits))
#define as_uint(value) __float_as_uint(value)
#undef INFINITY
#define INFINITY as_float(0x7F800000)
#undef NAN
#define NAN as_float(0x7FC00000)

// C++ would take an integer among the arguments as a reason to compute in float64.
#define fma(a, b, c) fmaf(a, b, c)
#define fmax(a, b) fmaxf(a, b)
#define fmin(a, b) fminf(a, b)
#define pow(a, b) powf(a, b)
#define copysign(a, b) copysignf(a, b)

#define COMPARE_AND_SWAP(place, expected, wanted) atomicCAS(&(place), expected, wanted)
