// A back end on OpenBLAS, in host memory. It takes the float products that are large, and leaves all else to the CPU.

#include <cblas.h>
#include <limits.h>
#include <stdbool.h>
#include <treadle/plugin.h>

enum {
  // With fewer rows a product is bound by memory, and the CPU's packed weights are read faster.
  kLeastRows = 32,
  kLeastMultiplies = 1 << 16,
  // A weight of 16-bit floats is widened so many rows at a time.
  kWidenedRows = 512,
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Counted from the last axis, which is 1.
static int64_t size_of(const treadle_plugin_operand* x, int axis) { return x->shape[x->rank - axis]; }
static int64_t stride_of(const treadle_plugin_operand* x, int axis) { return x->strides[x->rank - axis]; }

// The product of the sizes before the last `inner` axes.
static int64_t outer_count(const treadle_plugin_operand* x, int inner) {
  int64_t count = 1;
  for (int axis = 0; axis < x->rank - inner; ++axis) count *= x->shape[axis];
  return count;
}

static const char* refuse_sizes(int64_t rows, int64_t columns, int64_t depth) {
  if (rows > INT_MAX || columns > INT_MAX || depth > INT_MAX) return "a side is too long for BLAS";
  const bool is_large = rows >= kLeastRows && (double)rows * (double)columns * (double)depth >= kLeastMultiplies;
  return is_large ? NULL : "the product is small";
}

// ---- linear ----

static float from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float from_f16(uint32_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t moved = (bits & 0x7FFFU) << 13;
  return moved < 0x0F800000U ? from_bits(sign | moved) * 0x1p112F : from_bits(sign | moved | 0x7F800000U);
}

static void widen(const char* type, const uint16_t* from, float* to, int64_t count) {
  if (strcmp(type, "bf16") == 0) {
    for (int64_t i = 0; i < count; ++i) to[i] = from_bits((uint32_t)from[i] << 16);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = from_f16(from[i]);
  }
}

static bool is_f32(const treadle_plugin_operand* x) { return strcmp(x->type, "f32") == 0; }

static const char* refuse_linear(void* device, const treadle_plugin_node* node) {
  (void)device;
  return refuse_sizes(outer_count(node->inputs[0], 1), size_of(node->inputs[1], 2), size_of(node->inputs[1], 1));
}

static const treadle_plugin_error* prepare_linear(void* device, const treadle_plugin_node* node,
                                                  treadle_plugin_kernel* kernel) {
  (void)device;
  const treadle_plugin_operand* weight = node->inputs[1];
  const int64_t floats = is_f32(weight) ? 0 : least(kWidenedRows, size_of(weight, 2)) * size_of(weight, 1);
  kernel->workspace_bytes = floats * (int64_t)sizeof(float);
  return NULL;
}

static const treadle_plugin_error* launch_linear(void* device, const treadle_plugin_launch* launch) {
  (void)device;
  static const treadle_plugin_error bad_count = {TREADLE_PLUGIN_BAD_INDEX, "the count of live rows is out of range"};
  const treadle_plugin_operand* x = launch->node->inputs[0];
  const treadle_plugin_operand* weight = launch->node->inputs[1];
  int64_t rows = outer_count(x, 1);
  if (launch->node->has_live_rows) {
    const int32_t live = *(const int32_t*)treadle_plugin_pointer(launch->live_rows);
    if (live < 0 || live > x->shape[0]) return &bad_count;
    rows = rows / x->shape[0] * live;
  }

  const int64_t columns = size_of(weight, 2);
  const int64_t depth = size_of(weight, 1);
  const void* stored = treadle_plugin_pointer(launch->inputs[1]);
  float* widened = treadle_plugin_pointer(launch->workspace);
  float* y = treadle_plugin_pointer(launch->outputs[0]);
  const int64_t step = is_f32(weight) ? columns : kWidenedRows;
  for (int64_t first = 0; first < columns; first += step) {
    const int64_t count = least(step, columns - first);
    if (!is_f32(weight)) widen(weight->type, (const uint16_t*)stored + first * depth, widened, count * depth);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)rows, (int)count, (int)depth, 1,
                treadle_plugin_pointer(launch->inputs[0]), (int)depth, is_f32(weight) ? stored : widened, (int)depth, 0,
                y + first, (int)columns);
  }
  return NULL;
}

// ---- matmul ----

// How the matrices of an operand lie. The distance between their lines is 0 if BLAS cannot read them.
typedef struct {
  enum CBLAS_TRANSPOSE transpose;
  int distance;
} Lines;

static Lines lines_of(const treadle_plugin_operand* x) {
  for (int along = 1; along <= 2; ++along) {
    const int across = 3 - along;
    const int64_t distance = size_of(x, across) == 1 ? size_of(x, along) : stride_of(x, across);
    const bool is_contiguous = size_of(x, along) == 1 || stride_of(x, along) == 1;
    if (is_contiguous && distance >= size_of(x, along) && distance <= INT_MAX) {
      return (Lines){along == 1 ? CblasNoTrans : CblasTrans, (int)distance};
    }
  }
  return (Lines){CblasNoTrans, 0};
}

static float* matrix_at(const treadle_plugin_operand* x, treadle_plugin_address address, int64_t index) {
  float* first = treadle_plugin_pointer(address);
  for (int axis = x->rank - 3; axis >= 0; --axis) {
    first += index % x->shape[axis] * x->strides[axis];
    index /= x->shape[axis];
  }
  return first;
}

static const char* refuse_matmul(void* device, const treadle_plugin_node* node) {
  (void)device;
  const treadle_plugin_operand* a = node->inputs[0];
  const treadle_plugin_operand* b = node->inputs[1];
  const char* reason = refuse_sizes(size_of(a, 2), size_of(b, 1), size_of(a, 1));
  if (reason != NULL) return reason;
  return lines_of(a).distance > 0 && lines_of(b).distance > 0 ? NULL : "neither rows nor columns are contiguous";
}

static const treadle_plugin_error* launch_matmul(void* device, const treadle_plugin_launch* launch) {
  (void)device;
  const treadle_plugin_operand* a = launch->node->inputs[0];
  const treadle_plugin_operand* b = launch->node->inputs[1];
  const treadle_plugin_operand* y = launch->node->outputs[0];
  const Lines left = lines_of(a);
  const Lines right = lines_of(b);
  for (int64_t index = 0; index < outer_count(y, 2); ++index) {
    cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, (int)size_of(y, 2), (int)size_of(y, 1),
                (int)size_of(a, 1), 1, matrix_at(a, launch->inputs[0], index), left.distance,
                matrix_at(b, launch->inputs[1], index), right.distance, 0, matrix_at(y, launch->outputs[0], index),
                (int)size_of(y, 1));
  }
  return NULL;
}

// ---- The plug-in ----

static const treadle_plugin_error* open_device(treadle_plugin_device* device) {
  openblas_set_num_threads(device->threads);
  device->description = openblas_get_config();
  return NULL;
}

static const treadle_plugin_op kOps[] = {
    {.name = "linear",
     .operands = "f32, f32 f16 bf16 -> f32",
     .refuse = refuse_linear,
     .prepare = prepare_linear,
     .launch = launch_linear},
    {.name = "matmul", .operands = "f32 strided, f32 strided -> f32", .refuse = refuse_matmul, .launch = launch_matmul},
};

const treadle_plugin* treadle_get_plugin(void) {
  static const treadle_plugin plugin = {
      .version = TREADLE_PLUGIN_VERSION,
      .size = sizeof(treadle_plugin),
      .name = "blas",
      .ops = kOps,
      .op_count = sizeof kOps / sizeof *kOps,
      .op_size = sizeof *kOps,
      .open = open_device,
  };
  return &plugin;
}
