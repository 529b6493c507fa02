// Kernels are written in what OpenCL C 1.2, CUDA and HIP have in common, with the names below. Every kernel's source
// starts with this file, after its vendor's dialect_*.cl, which defines:
//
//   KERNEL, FUNCTION         come before a kernel and before any other function
//   GLOBAL, LOCAL            qualify pointers to device memory and to a group's shared memory
//   SHARED, TABLE            declare a group's memory, at the top of a kernel, and constants, outside any function
//   ITEM                     the item's index in its group of GROUP_SIZE
//   BARRIER()                every item of the group must reach the same one
//   UNROLL                   comes before a loop of fixed length
//   UNROLL_FOR_REGISTERS     the same, where the only purpose is to keep an array out of a GPU's memory
//   UNROLL_FOR_LOADS         comes before any loop whose loads should be under way four at a time
//   NEVER_UNROLL             comes before a loop that is long or seldom runs
//
// With HAS_OVERLAP, a kernel starts while those before it still run, and must AWAIT_EARLIER() before it reads or writes
// any memory. The assembler makes that the first statement of a KERNEL. An EARLY_KERNEL places it itself, so as to ask
// for its weights first.
//
// There is no implicit contraction: write fma(). There is no float64, and no arithmetic on vectors or on f16.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;

#include "backends/gpu/calls/context.h"

// A kernel's parameters are its operands, in the order of its recipe, and then CALL(the type of `call`).
#define INPUT(name) GLOBAL const u8 *name##_base, const i64 name##_offset
#define OUTPUT(name) GLOBAL u8 *name##_base, const i64 name##_offset
#define CALL(Call) INPUT(live_count), OUTPUT(fault), const Call call, const Context context

// An operand's first element. It is aligned only as its type needs, unless it is scratch, a table or packed.
#define BYTES(name) ((GLOBAL const u8*)(name##_base + name##_offset))
#define WRITTEN_BYTES(name) (name##_base + name##_offset)
#define AS(Type, name) ((GLOBAL const Type*)BYTES(name))
#define WRITTEN_AS(Type, name) ((GLOBAL Type*)WRITTEN_BYTES(name))
#define IS_GIVEN(name) (name##_offset >= 0)
#define OR_NULL(Type, name) (IS_GIVEN(name) ? AS(Type, name) : (GLOBAL const Type*)0)

#define GROUP (context.first_group + GROUP_OF_DISPATCH)
#define GLOBAL_ITEM (GROUP * GROUP_SIZE + ITEM)

#define EARLY_KERNEL KERNEL

#if !HAS_OVERLAP
#define AWAIT_EARLIER()
/// A hint that memory will be read, which starts and ends at multiples of 16 bytes.
FUNCTION void prefetch_bytes(GLOBAL const u8* first, int count) {}
#endif

FUNCTION i64 min64(i64 a, i64 b) { return a < b ? a : b; }
FUNCTION i64 max64(i64 a, i64 b) { return a < b ? b : a; }

/// a / b for a >= 0 and b > 0. A GPU divides 32-bit numbers several times as fast.
FUNCTION i64 quotient(i64 a, i64 b) { return (a | b) >> 32 == 0 ? (i64)((u32)a / (u32)b) : a / b; }

/// `sum` plus the products of the four signed bytes of each word.
FUNCTION i32 byte_dot(i32 a, i32 b, i32 sum) {
#if HAS_BYTE_DOTS
  return NATIVE_BYTE_DOT(a, b, sum);
#else
  return sum + (i8)a * (i8)b + (i8)(a >> 8) * (i8)(b >> 8) + (i8)(a >> 16) * (i8)(b >> 16) + (a >> 24) * (b >> 24);
#endif
}

/// Where a function that is not a kernel reports a bad index.
struct Faults {
  GLOBAL Fault* first;
  i32 step;
};

FUNCTION Faults faults_at(GLOBAL Fault* first, i32 step) {
  const Faults faults = {first, step};
  return faults;
}

#define FAULTS faults_at(WRITTEN_AS(Fault, fault), context.step)

/// Whether 0 <= value < limit. If not, the host throws IndexError, and the kernel must touch no memory by that value.
FUNCTION bool is_within(Faults faults, i32 kind, i64 value, i64 limit) {
  if (value >= 0 && value < limit) return true;
  if (compare_and_swap(&faults.first->is_raised, 0, 1) == 0) {
    faults.first->step = faults.step;
    faults.first->kind = kind;
    faults.first->value = value;
    faults.first->limit = limit;
  }
  return false;
}

FUNCTION i64 checked_live_count(Faults faults, i64 count, i64 size) {
  return is_within(faults, kBadLiveRows, count, size + 1) ? count : 0;
}

/// The live indices of an axis 0 of `size`.
#define LIVE_COUNT(size) (IS_GIVEN(live_count) ? checked_live_count(FAULTS, *AS(i32, live_count), size) : (size))
