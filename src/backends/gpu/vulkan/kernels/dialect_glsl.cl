// The dialect in GLSL. kernels/dialect.cl says what each name means. Memory is reached by its address and is never
// bound, so no limit of a binding applies to it.

#define i8 int8_t
#define u8 uint8_t
#define u16 uint16_t
#define i32 int
#define u32 uint
#define i64 int64_t
#define u64 uint64_t
#define float2 vec2
#define float4 vec4
#define uint2 uvec2
#define uint4 uvec4
#define make_float2 vec2
#define make_float4 vec4
#define make_uint4 uvec4

#define KERNEL
#define FUNCTION
#define INOUT inout
#define UNROLL [[unroll]]
#define UNROLL_FOR_REGISTERS UNROLL
#define UNROLL_FOR_LOADS
#define NEVER_UNROLL [[dont_unroll]]

layout(local_size_x = GROUP_SIZE) in;

/// Vulkan does not promise that a subgroup's items are neighbours in any other numbering.
#define ITEM int(HAS_SUBGROUPS ? gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID : gl_LocalInvocationIndex)
#define GROUP_OF_DISPATCH i64(gl_WorkGroupID.x)
#define BARRIER() barrier()
#define COMPONENT(vector, index) (vector)[index]

#define Bytes u64
#define WrittenBytes u64
#define NO_BYTES u64(0)

#define REFERENCE(Name, Type, alignment) \
  layout(buffer_reference, std430, buffer_reference_align = alignment) buffer Name { Type value; };
#define IN_MEMORY(Type) REFERENCE(Type##_at, Type, 8)
#define ADDRESS_OF(Type, bytes, index) ((bytes) + i64(index) * u64(Type##_at(NO_BYTES) + 1))
#define AT(Type, bytes, index) Type##_at(ADDRESS_OF(Type, bytes, index)).value

REFERENCE(int8_t_at, i8, 1)
REFERENCE(uint8_t_at, u8, 1)
REFERENCE(uint16_t_at, u16, 2)
REFERENCE(int_at, i32, 4)
REFERENCE(uint_at, u32, 4)
REFERENCE(float_at, float, 4)
REFERENCE(int64_t_at, i64, 8)
REFERENCE(uint64_t_at, u64, 8)
REFERENCE(uvec2_at, uint2, 8)
REFERENCE(uvec4_at, uint4, 16)
REFERENCE(vec4_at, float4, 16)

// A name may or may not be expanded before it is pasted.
#define i8_at int8_t_at
#define u8_at uint8_t_at
#define u16_at uint16_t_at
#define i32_at int_at
#define u32_at uint_at
#define i64_at int64_t_at
#define u64_at uint64_t_at
#define uint2_at uvec2_at
#define uint4_at uvec4_at
#define float4_at vec4_at

#include "backends/gpu/calls/context.h"

layout(push_constant, std430) uniform Pushed { Context context; };
layout(binding = 0, std430) uniform Operands { u64 operands[kMostRegions]; };

/// Follows each struct that is a call.
#define AS_CALL(Call) \
  layout(binding = 0, std430) uniform Call##_block { layout(offset = 8 * kMostRegions) Call Call##_given; };

int operands_taken = 0;

// A kernel's parameters become its first declaration, which is of addresses.
#define INPUT(name) name##_address = operands[operands_taken++]
#define OUTPUT(name) name##_address = operands[operands_taken++]
#define CALL(Call)                  \
  INPUT(live_count), OUTPUT(fault); \
  const Call call = Call##_given

#define BYTES(name) name##_address
#define WRITTEN_BYTES(name) name##_address
#define OR_NULL(name) name##_address
#define IS_GIVEN(name) (name##_address != NO_BYTES)

#define COMPARE_AND_SWAP(place, expected, wanted) atomicCompSwap(place, expected, wanted)

/// OpSDot, with the capabilities DotProduct and DotProductInput4x8BitPacked.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [ 6019, 6018 ],
                  id = 4450) int packed_dot(int a, int b, spirv_literal int packing);
#define NATIVE_BYTE_DOT(a, b, sum) ((sum) + packed_dot(a, b, 0))

#include "backends/gpu/vulkan/kernels/elementary.cl"
