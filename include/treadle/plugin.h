#pragma once

// A back end as a shared library, in C11 or C++. It links nothing of treadle's, and exports treadle_get_plugin().
// docs/adding-a-back-end.md is the guide, and `treadle ops list` prints each op's operands and attributes.
//
// A device gets one call at a time, on any thread. No function may throw. Within a version, a struct only grows at its
// end, and an op keeps its meaning and its attributes. Zero and NULL leave out whatever is optional.

// NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size)
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A plug-in that was built for another version is refused.
#define TREADLE_PLUGIN_VERSION 1

/// The kinds of error.
enum { TREADLE_PLUGIN_FAILED, TREADLE_PLUGIN_OUT_OF_MEMORY, TREADLE_PLUGIN_BAD_INDEX };

/// A function returns NULL if it succeeds, and otherwise one of these, which lasts until the thread's next call.
typedef struct treadle_plugin_error {
  int32_t kind;
  const char* message;
} treadle_plugin_error;

/// The layouts: row-major with no gaps, any other strides, and the plug-in's own.
enum { TREADLE_PLUGIN_DENSE, TREADLE_PLUGIN_STRIDED, TREADLE_PLUGIN_PACKED };

/// A tensor, without its place in memory.
typedef struct treadle_plugin_operand {
  const char* type;  ///< such as "f32", "bf16", "i32" or "q4_0"
  int32_t layout;
  int32_t rank;            ///< at most 8
  const int64_t* shape;    ///< outermost first
  const int64_t* strides;  ///< in elements; 0 along a broadcast axis, and never negative
  int64_t bytes;           ///< from the first to just past the last
} treadle_plugin_operand;

/// An option of an op. `treadle ops list` says which of the fields holds it.
typedef struct treadle_plugin_attribute {
  const char* name;
  int64_t integer;  ///< also a switch, as 0 or 1, and the length of a list
  double real;
  const char* text;    ///< also a choice, such as "interleaved"
  const double* list;  ///< of numbers
} treadle_plugin_attribute;

/// A use of an op: all that a kernel may depend on. What is written in place is both an input and an output.
typedef struct treadle_plugin_node {
  size_t size;  ///< of this struct, as the runtime knows it
  const char* op;
  size_t input_count;
  const treadle_plugin_operand* const* inputs;
  size_t output_count;
  const treadle_plugin_operand* const* outputs;
  size_t attribute_count;
  const treadle_plugin_attribute* const* attributes;
  int32_t has_live_rows;  ///< see treadle_plugin_launch
} treadle_plugin_node;

/// So many bytes into what allocate() gave, or into host memory.
typedef struct treadle_plugin_address {
  void* memory;
  int64_t offset;
} treadle_plugin_address;

/// What a prepare step fills in.
typedef struct treadle_plugin_kernel {
  size_t size;              ///< of this struct, as the runtime knows it
  void* state;              ///< the plug-in's own, such as a plan or a table on the device
  int64_t workspace_bytes;  ///< what each launch needs
} treadle_plugin_kernel;

/// A node, and where its operands lie this time. Only the node and the state last beyond the call.
typedef struct treadle_plugin_launch {
  size_t size;  ///< of this struct, as the runtime knows it
  const treadle_plugin_node* node;
  void* state;
  const treadle_plugin_address* inputs;
  const treadle_plugin_address* outputs;
  /// Of unspecified content, and aligned to 64 bytes.
  treadle_plugin_address workspace;
  /// If the node has live rows, an i32 on the device: only so many indices of axis 0 matter. The other rows hold
  /// rubbish. A kernel may compute them, but must not take indices from them, or write a cache for them.
  treadle_plugin_address live_rows;
} treadle_plugin_launch;

/// One way to run an op. An op may have several, and a node gets the first that takes it.
typedef struct treadle_plugin_op {
  const char* name;
  /// The types and layouts of each operand, such as "f32 strided, f16 bf16 packed -> f32". The layouts are `dense`,
  /// which is the default, `strided`, which includes that, and `packed`. A node with more operands is refused.
  const char* operands;
  /// Optional. Why a node with such operands is refused all the same, or NULL. The text lasts as an error does.
  const char* (*refuse)(void* device, const treadle_plugin_node* node);
  /// Optional. May allocate, upload and compile. The node lasts until the state is released.
  const treadle_plugin_error* (*prepare)(void* device, const treadle_plugin_node* node, treadle_plugin_kernel* kernel);
  /// Runs the node, or queues it. Must not allocate device memory, upload, wait, or write outside its outputs and
  /// workspace. An index out of range must touch no memory, and is reported here or by the next finish().
  const treadle_plugin_error* (*launch)(void* device, const treadle_plugin_launch* launch);
  /// Optional. Frees what prepare() made.
  void (*release)(void* device, void* state);
} treadle_plugin_op;

/// What open() fills in. Devices last as long as the process, and so must the description.
typedef struct treadle_plugin_device {
  size_t size;      ///< of this struct, as the runtime knows it
  int32_t index;    ///< given: which device to open
  int32_t threads;  ///< given: how many of the host's it may keep busy
  void* handle;     ///< the `device` of all later calls
  const char* description;
  int64_t memory_bytes;  ///< if it has memory of its own
} treadle_plugin_device;

/// A back end. A device has one queue, which works in order. That is idle whenever the runtime uploads, downloads or
/// releases anything.
typedef struct treadle_plugin {
  uint32_t version;  ///< TREADLE_PLUGIN_VERSION
  size_t size;       ///< sizeof(treadle_plugin)
  /// Lower-case letters, digits and underscores. Its devices are NAME:0 and so on.
  const char* name;

  const treadle_plugin_op* ops;
  size_t op_count;
  size_t op_size;  ///< sizeof(treadle_plugin_op)

  /// Optional: there is one device otherwise. The error says why there is none.
  const treadle_plugin_error* (*count_devices)(int32_t* count);
  /// Optional.
  const treadle_plugin_error* (*open)(treadle_plugin_device* device);
  /// Waits for the queue, and reports the first error since the last call. Optional if nothing is ever queued.
  const treadle_plugin_error* (*finish)(void* device);

  /// Memory: all five, or none for a plug-in that works in the host's. The runtime pools what it allocates, which is
  /// aligned to 256 bytes. An upload or a download is done when it returns. A copy is like a launch.
  const treadle_plugin_error* (*allocate)(void* device, int64_t bytes, void** memory);
  void (*release_memory)(void* device, void* memory);
  const treadle_plugin_error* (*upload)(void* device, const void* from, treadle_plugin_address to, int64_t bytes);
  const treadle_plugin_error* (*download)(void* device, treadle_plugin_address from, void* to, int64_t bytes);
  const treadle_plugin_error* (*copy)(void* device, treadle_plugin_address from, treadle_plugin_address to,
                                      int64_t bytes);

  /// Optional. The size of a weight, or of a KV cache's keys, in the plug-in's own layout, or 0 to leave it dense. The
  /// op `copy` must then take it from dense to packed, and back.
  int64_t (*packed_bytes)(void* device, const treadle_plugin_operand* dense);

  /// Graphs: all four, or none. Between the first two, the runtime only launches and copies, which is captured and not
  /// run. end_capture() ends the capture even if it fails, and the runtime then does without graphs. A replay is
  /// queued.
  const treadle_plugin_error* (*begin_capture)(void* device);
  const treadle_plugin_error* (*end_capture)(void* device, void** graph);
  const treadle_plugin_error* (*replay)(void* device, void* graph);
  void (*release_graph)(void* device, void* graph);

  /// Optional. What allocate() could still give. By this, strict mode sees an allocation in a launch.
  int64_t (*free_bytes)(void* device);
} treadle_plugin;

/// The one function that a plug-in defines. What it returns lasts as long as the process.
__attribute__((visibility("default"))) const treadle_plugin* treadle_get_plugin(void);

/// NULL if the op has no such attribute.
static inline const treadle_plugin_attribute* treadle_plugin_find(const treadle_plugin_node* node, const char* name) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    if (strcmp(node->attributes[i]->name, name) == 0) return node->attributes[i];
  }
  return NULL;
}

/// For host memory, and for a device whose allocations are addresses.
static inline void* treadle_plugin_pointer(treadle_plugin_address address) {
  return address.memory == NULL ? NULL : (char*)address.memory + address.offset;
}

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size)
