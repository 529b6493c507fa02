// The dialect for hipRTC.

#include "backends/gpu/kernels/dialect_cuda_like.cl"

#define NATIVE_SHUFFLE(bits, lane) __shfl(bits, lane, LANES)
#define NATIVE_BYTE_DOT(a, b, sum) __builtin_amdgcn_sdot4(a, b, sum, false)

FUNCTION float f16_to_float(unsigned short bits) { return (float)__builtin_bit_cast(_Float16, bits); }
FUNCTION unsigned short float_to_f16(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }
