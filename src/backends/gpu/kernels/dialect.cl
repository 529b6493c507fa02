// Kernels are written in what OpenCL C 1.2, CUDA, HIP and GLSL have in common, with the names below. Every kernel's
// source starts with this file, after its vendor's dialect_*.cl, which defines:
//
//   KERNEL, FUNCTION           come before a kernel and before any other function
//   INPUT(), OUTPUT()          a kernel's operands, in the order of its recipe; CALL(the type of `call`) follows them
//   BYTES(), WRITTEN_BYTES()   an operand's address: aligned as its type needs, or to 64 in scratch, a table or a pack
//   IS_GIVEN(), OR_NULL()      whether an operand is there, and its address or else NO_BYTES
//   Bytes, WrittenBytes        addresses in device memory, which count in bytes
//   AT(), ADDRESS_OF()         element `index` of a `Type` from such an address; IN_MEMORY() admits a struct
//   SHARED, LOCAL              declare a group's memory, at the top of a kernel, and qualify a pointer to it
//   COMPONENT()                one float of a float4 in a group's memory
//   INOUT                      comes before a parameter that is an array and is written
//   ITEM                       the item's index in its group of GROUP_SIZE
//   BARRIER()                  every item of the group must reach the same one; it orders only shared memory
//   UNROLL                     comes before a loop of fixed length
//   UNROLL_FOR_REGISTERS       the same, where the only purpose is to keep an array out of a GPU's memory
//   UNROLL_FOR_LOADS           comes before any loop whose loads should be under way four at a time
//   NEVER_UNROLL               comes before a loop that is long or seldom runs
//
// With HAS_OVERLAP, a kernel starts while those before it still run, and must AWAIT_EARLIER() before it reads or writes
// any memory. The assembler makes that the first statement of a KERNEL. An EARLY_KERNEL places it itself, so as to ask
// for its weights first.
//
// There is no implicit contraction: write fma(). There is no float64, and no arithmetic on vectors or on f16. A
// conversion is written as int(x). vulkan/glsl.h has the further rules for the files that Vulkan compiles.

#include "backends/gpu/calls/context.h"

#define ELEMENT(Type, name, index) AT(Type, BYTES(name), index)

#define GROUP (context.first_group + GROUP_OF_DISPATCH)
#define GLOBAL_ITEM (GROUP * GROUP_SIZE + ITEM)

#define EARLY_KERNEL KERNEL

#if !HAS_OVERLAP
#define AWAIT_EARLIER()
/// A hint that memory will be read, which starts and ends at multiples of 16 bytes.
FUNCTION void prefetch_bytes(Bytes first, int count) {}
#endif

FUNCTION i64 min64(i64 a, i64 b) { return a < b ? a : b; }
FUNCTION i64 max64(i64 a, i64 b) { return a < b ? b : a; }

/// For powers from -126 to 127.
FUNCTION float two_to(int power) { return as_float(u32(power + 127) << 23); }

/// a / b for a >= 0 and b > 0. A GPU divides 32-bit numbers several times as fast.
FUNCTION i64 quotient(i64 a, i64 b) { return (a | b) >> 32 == 0 ? i64(u32(a) / u32(b)) : a / b; }

/// Byte `index` of a word.
FUNCTION i32 signed_byte(u32 word, int index) { return i32(word << (24 - 8 * index)) >> 24; }

/// `sum` plus the products of the four signed bytes of each word.
FUNCTION i32 byte_dot(u32 a, u32 b, i32 sum) {
#if HAS_BYTE_DOTS
  if (USES_BYTE_DOTS) return NATIVE_BYTE_DOT(i32(a), i32(b), sum);
#endif
  UNROLL
  for (int i = 0; i < 4; ++i) sum += signed_byte(a, i) * signed_byte(b, i);
  return sum;
}

IN_MEMORY(Fault)

/// Where a function that is not a kernel reports a bad index.
struct Faults {
  WrittenBytes first;
  i32 step;
};

FUNCTION Faults faults_at(WrittenBytes first, i32 step) {
  const Faults faults = {first, step};
  return faults;
}

#define FAULTS faults_at(WRITTEN_BYTES(fault), context.step)

/// Whether 0 <= value < limit. If not, the host throws IndexError, and the kernel must touch no memory by that value.
FUNCTION bool is_within(Faults faults, i32 kind, i64 value, i64 limit) {
  if (value >= 0 && value < limit) return true;
  if (COMPARE_AND_SWAP(AT(Fault, faults.first, 0).is_raised, 0, 1) == 0) {
    AT(Fault, faults.first, 0).step = faults.step;
    AT(Fault, faults.first, 0).kind = kind;
    AT(Fault, faults.first, 0).value = value;
    AT(Fault, faults.first, 0).limit = limit;
  }
  return false;
}

FUNCTION i64 checked_live_count(Faults faults, i64 count, i64 size) {
  return is_within(faults, kBadLiveRows, count, size + 1) ? count : 0;
}

/// The live indices of an axis 0 of `size`.
#define LIVE_COUNT(size) (IS_GIVEN(live_count) ? checked_live_count(FAULTS, ELEMENT(i32, live_count, 0), size) : (size))
