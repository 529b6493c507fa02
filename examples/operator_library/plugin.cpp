// A back end for treadle over the operator library in mock/. All that it does is to translate.

#include <treadle/plugin.h>

#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "mock/operators.h"

namespace {

using Error = const treadle_plugin_error*;
using Launch = const treadle_plugin_launch*;
using Node = const treadle_plugin_node*;

// ---- From one vocabulary to the other ----

Error error_of(mock::Status status) {
  static constexpr treadle_plugin_error kMemory{TREADLE_PLUGIN_OUT_OF_MEMORY, "the device's memory is full"};
  static constexpr treadle_plugin_error kIndex{TREADLE_PLUGIN_BAD_INDEX, "an index is out of range"};
  static constexpr treadle_plugin_error kCapture{TREADLE_PLUGIN_FAILED, "that is forbidden during a capture"};
  if (status == mock::Status::ok) return nullptr;
  if (status == mock::Status::out_of_memory) return &kMemory;
  return status == mock::Status::bad_index ? &kIndex : &kCapture;
}

mock::Device& device_of(void* handle) { return *static_cast<mock::Device*>(handle); }

mock::Address address_of(treadle_plugin_address address) {
  return {static_cast<mock::Memory*>(address.memory), address.offset};
}

/// The enumerator that has this name, given all their names in order.
template <class Enum>
std::optional<Enum> named(std::string_view name, std::initializer_list<std::string_view> names) {
  for (const std::string_view& each : names) {
    if (each == name) return static_cast<Enum>(&each - names.begin());
  }
  return std::nullopt;
}

std::optional<mock::Type> type_of(const treadle_plugin_operand& operand) {
  return named<mock::Type>(operand.type, {"f32", "f16", "bf16", "i32"});
}

mock::Tensor tensor_of(const treadle_plugin_operand& operand, treadle_plugin_address address) {
  return {.address = address_of(address),
          .type = type_of(operand).value_or(mock::Type{}),
          .shape = {operand.shape, operand.shape + operand.rank},
          .strides = {operand.strides, operand.strides + operand.rank},
          .tiled = operand.layout == TREADLE_PLUGIN_PACKED};
}

mock::Tensor input(Launch launch, std::int64_t index) {
  return tensor_of(*launch->node->inputs[index], launch->inputs[index]);
}

mock::Tensor output(Launch launch) { return tensor_of(*launch->node->outputs[0], launch->outputs[0]); }

std::int64_t integer(Node node, const char* name) { return treadle_plugin_find(node, name)->integer; }
double real(Node node, const char* name) { return treadle_plugin_find(node, name)->real; }
std::string_view text(Node node, const char* name) { return treadle_plugin_find(node, name)->text; }

/// The launch function of an op that is one task.
template <mock::Task (*kTask)(Launch)>
Error queued(void* device, Launch launch) {
  device_of(device).enqueue(kTask(launch));
  return nullptr;
}

// ---- Ops ----

const char* refuse_copy(void* /*device*/, Node node) {
  const auto from = type_of(*node->inputs[0]);
  const auto to = type_of(*node->inputs[1]);
  return to == from || to == mock::Type::f32 ? nullptr : "it converts only to f32";
}

mock::Task copy(Launch launch) { return mock::copy(input(launch, 0), output(launch)); }

const char* refuse_take_rows(void* /*device*/, Node node) {
  if (node->inputs[0]->rank != 2) return "it takes only one table";
  return node->has_live_rows != 0 && node->inputs[1]->rank != 1 ? "it limits only a list of indices" : nullptr;
}

// The only op here that must heed live rows, since the indices past them are rubbish.
mock::Task take_rows(Launch launch) {
  const auto count = launch->node->has_live_rows != 0 ? std::optional(address_of(launch->live_rows)) : std::nullopt;
  return mock::gather(input(launch, 0), input(launch, 1), count, output(launch));
}

Error prepare_linear(void* /*device*/, Node node, treadle_plugin_kernel* kernel) {
  kernel->workspace_bytes = mock::linear_workspace_bytes(node->inputs[1]->shape[1]);
  return nullptr;
}

mock::Task linear(Launch launch) {
  return mock::linear(input(launch, 0), input(launch, 1), output(launch), address_of(launch->workspace));
}

const char* refuse_norm(void* /*device*/, Node node) {
  const bool is_fused = std::string_view(node->op) == "affine_norm";
  return text(node, is_fused ? "norm.kind" : "kind") == "l2" ? "it has no L2 norm" : nullptr;
}

mock::Task norm(Launch launch) {
  const Node node = launch->node;
  return mock::norm(input(launch, 0), {text(node, "kind") == "layer", real(node, "epsilon"), {}, {}}, output(launch));
}

// A fused op, which treadle offers in place of a norm, a product and a sum. Its attributes name the optional inputs.
mock::Task affine_norm(Launch launch) {
  const Node node = launch->node;
  const auto optional_input = [&](const char* name) {
    return integer(node, name) < 0 ? std::nullopt : std::optional(input(launch, integer(node, name)));
  };
  const mock::NormOptions options{text(node, "norm.kind") == "layer", real(node, "norm.epsilon"),
                                  optional_input("gain"), optional_input("shift")};
  return mock::norm(input(launch, 0), options, output(launch));
}

std::optional<mock::Arithmetic> arithmetic_of(Node node) {
  return named<mock::Arithmetic>(text(node, "arithmetic"), {"add", "subtract", "multiply", "divide"});
}

const char* refuse_binary(void* /*device*/, Node node) {
  return arithmetic_of(node) ? nullptr : "it only adds, subtracts, multiplies and divides";
}

mock::Task binary(Launch launch) {
  return mock::binary(*arithmetic_of(launch->node), input(launch, 0), input(launch, 1), output(launch));
}

std::optional<mock::Activation> activation_of(Node node) {
  return named<mock::Activation>(text(node, "activation"), {"silu", "gelu", "gelu_tanh"});
}

const char* refuse_activation(void* /*device*/, Node node) {
  return activation_of(node) ? nullptr : "it has only SiLU and GELU";
}

mock::Task activate(Launch launch) {
  const auto factor = launch->node->input_count > 1 ? std::optional(input(launch, 1)) : std::nullopt;
  return mock::activate(*activation_of(launch->node), input(launch, 0), factor, output(launch));
}

const char* refuse_rope_table(void* /*device*/, Node node) {
  return integer(node, "sectioned") != 0 ? "it takes one position for each token" : nullptr;
}

// The frequencies go to the device now, since a launch may be captured, and must not upload.
Error prepare_rope_table(void* device, Node node, treadle_plugin_kernel* kernel) {
  const treadle_plugin_attribute& frequencies = *treadle_plugin_find(node, "frequencies");
  const std::int64_t bytes = frequencies.integer * std::int64_t{sizeof(double)};
  mock::Memory* memory = nullptr;
  if (const Error error = error_of(device_of(device).allocate(bytes, memory))) return error;
  kernel->state = memory;
  return error_of(device_of(device).upload(frequencies.list, {memory, 0}, bytes));
}

mock::Task rope_table(Launch launch) {
  return mock::rope_table(input(launch, 0), address_of({launch->state, 0}), real(launch->node, "magnitude"),
                          output(launch));
}

const char* refuse_rope(void* /*device*/, Node node) {
  return node->inputs[1]->rank > node->inputs[0]->rank ? "it turns all heads alike" : nullptr;
}

mock::Task rope(Launch launch) {
  const mock::RopeOptions options{text(launch->node, "pairing") == "interleaved",
                                  integer(launch->node, "reversed") != 0};
  return mock::rope(input(launch, 0), input(launch, 1), options, output(launch));
}

void release_memory(void* device, void* memory) { device_of(device).release(static_cast<mock::Memory*>(memory)); }

constexpr std::array<treadle_plugin_op, 10> kOps{{
    {"copy", "f32 f16 bf16 strided packed, f32 f16 bf16 strided packed -> f32 f16 bf16 strided packed", refuse_copy,
     nullptr, queued<copy>, nullptr},
    {"take_rows", "f32 f16 bf16 strided packed, i32 strided -> f32", refuse_take_rows, nullptr, queued<take_rows>,
     nullptr},
    {"linear", "f32 strided, f32 f16 bf16 packed -> f32", nullptr, prepare_linear, queued<linear>, nullptr},
    {"norm", "f32 strided -> f32", refuse_norm, nullptr, queued<norm>, nullptr},
    {"affine_norm", "f32 strided, f32 strided, f32 strided -> f32", refuse_norm, nullptr, queued<affine_norm>, nullptr},
    {"binary", "f32 strided, f32 strided -> f32", refuse_binary, nullptr, queued<binary>, nullptr},
    {"activate", "f32 strided -> f32", refuse_activation, nullptr, queued<activate>, nullptr},
    {"gated", "f32 strided, f32 strided -> f32", refuse_activation, nullptr, queued<activate>, nullptr},
    {"rope_table", "i32 strided -> f32", refuse_rope_table, prepare_rope_table, queued<rope_table>, release_memory},
    {"rope", "f32 strided, f32 strided -> f32 strided", refuse_rope, nullptr, queued<rope>, nullptr},
}};

// ---- The device ----

Error open_device(treadle_plugin_device* device) {
  device->handle = new mock::Device;
  device->description = "A made-up accelerator with a library of ten operators";
  device->memory_bytes = mock::Device::kMemoryBytes;
  return nullptr;
}

Error finish(void* device) { return error_of(device_of(device).synchronize()); }

Error allocate(void* device, std::int64_t bytes, void** memory) {
  mock::Memory* allocated = nullptr;
  const mock::Status status = device_of(device).allocate(bytes, allocated);
  *memory = allocated;
  return error_of(status);
}

std::int64_t free_bytes(void* device) { return device_of(device).free_bytes(); }

Error upload(void* device, const void* from, treadle_plugin_address to, std::int64_t bytes) {
  return error_of(device_of(device).upload(from, address_of(to), bytes));
}

Error download(void* device, treadle_plugin_address from, void* to, std::int64_t bytes) {
  return error_of(device_of(device).download(address_of(from), to, bytes));
}

Error copy_bytes(void* device, treadle_plugin_address from, treadle_plugin_address to, std::int64_t bytes) {
  device_of(device).enqueue_copy(address_of(from), address_of(to), bytes);
  return nullptr;
}

// Float matrices are tiled. All else stays dense, such as the weights that only the CPU can read.
std::int64_t packed_bytes(void* /*device*/, const treadle_plugin_operand* dense) {
  return dense->rank == 2 && type_of(*dense) ? mock::tiled_bytes(tensor_of(*dense, {})) : 0;
}

Error begin_capture(void* device) {
  device_of(device).begin_capture();
  return nullptr;
}

Error end_capture(void* device, void** graph) {
  *graph = new mock::Graph(device_of(device).end_capture());
  return nullptr;
}

Error replay(void* device, void* graph) {
  device_of(device).enqueue_graph(*static_cast<mock::Graph*>(graph));
  return nullptr;
}

void release_graph(void* /*device*/, void* graph) { delete static_cast<mock::Graph*>(graph); }

constexpr treadle_plugin kPlugin{
    .version = TREADLE_PLUGIN_VERSION,
    .size = sizeof(treadle_plugin),
    .name = "mock",
    .ops = kOps.data(),
    .op_count = kOps.size(),
    .op_size = sizeof(treadle_plugin_op),
    .count_devices = nullptr,
    .open = open_device,
    .finish = finish,
    .allocate = allocate,
    .release_memory = release_memory,
    .upload = upload,
    .download = download,
    .copy = copy_bytes,
    .packed_bytes = packed_bytes,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .release_graph = release_graph,
    .free_bytes = free_bytes,
};

}  // namespace

const treadle_plugin* treadle_get_plugin() { return &kPlugin; }
