// What the dialect has in common in the languages that have pointers. dialect.cl says what each name means. GLOBAL,
// AS() and WRITTEN_AS() are for the kernels that only these languages compile.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;

typedef GLOBAL const u8* Bytes;
typedef GLOBAL u8* WrittenBytes;

#define INPUT(name) Bytes name##_base, const i64 name##_offset
#define OUTPUT(name) WrittenBytes name##_base, const i64 name##_offset
#define CALL(Call) INPUT(live_count), OUTPUT(fault), const Call call, const Context context

#define NO_BYTES ((Bytes)0)
#define BYTES(name) ((Bytes)(name##_base + name##_offset))
#define WRITTEN_BYTES(name) (name##_base + name##_offset)
#define IS_GIVEN(name) (name##_offset >= 0)
#define OR_NULL(name) (IS_GIVEN(name) ? BYTES(name) : NO_BYTES)
#define AS(Type, name) ((GLOBAL const Type*)BYTES(name))
#define WRITTEN_AS(Type, name) ((GLOBAL Type*)WRITTEN_BYTES(name))

#define AT(Type, bytes, index) ((GLOBAL Type*)(bytes))[index]
#define ADDRESS_OF(Type, bytes, index) ((bytes) + (index) * sizeof(Type))
#define IN_MEMORY(Type)
#define COMPONENT(vector, index) ((LOCAL float*)&(vector))[index]
#define INOUT

#define USES_BYTE_DOTS 1
