#include "core/apply.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/lru_cache.h"
#include "core/counters.h"
#include "core/graph.h"
#include "core/recorder.h"
#include "core/refusal_handler.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

constexpr std::size_t kCachedKernels = 1024;

void require_usable(const Op& op, const Tensor& input, const Device& device) {
  if (&input.device() != &device) {
    fail<DeviceError>("{}: the operands are on different devices, {} and {}; move one with to()", op.name(),
                      device.describe().description, input.device().describe().description);
  }
  const auto* stand_in = dynamic_cast<const StandIn*>(input.data().buffer.get());
  if (stand_in != nullptr && (Trace::current() == nullptr || Trace::current()->id() != stand_in->trace())) {
    fail<ValueError>("{}: {} is a traced value, used outside the function that was traced", op.name(),
                     to_string(input));
  }
}

Tensor common_live_rows(const Op& op, const Signature& signature, std::span<const Tensor> inputs) {
  Tensor common;
  for (const int input : signature.row_wise) {
    const Tensor& count = inputs[input].data().live_rows;
    if (!count) continue;
    if (common && !same_live_rows(common, count)) fail<ValueError>("{}: the operands' live rows differ", op.name());
    common = count;
  }
  return common;
}

Tensor make_view(const Op& op, const Result& result, const Tensor& source) {
  TensorData data = source.data();
  const Layout& before = source.data().layout;
  const Layout& after = result.layout;
  if (data.live_rows && (after.shape.rank() == 0 || after.shape[0] != before.shape[0] ||
                         (after.shape[0] > 1 && after.shape.count() > 0 && after.strides[0] != before.strides[0]))) {
    fail<ValueError>("{}: a view of {} must keep axis 0, which has live rows", op.name(), to_string(source));
  }
  data.layout = after;
  data.offset += result.offset;
  return Tensor(std::move(data));
}

std::vector<Address> addresses_of(std::span<const Tensor> tensors) {
  std::vector<Address> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(tensor.data().address());
  return addresses;
}

void execute(const Node& node) {
  Device& device = node.device();
  const NodeSpec spec = node.spec();
  const std::shared_ptr<const Kernel> kernel = kernel_for(device, spec);
  if (writes_nothing(spec)) return;

  const std::shared_ptr<Buffer> scratch = device.allocate(kernel->scratch_bytes(), MemoryUse::whole);
  const std::vector<Address> inputs = addresses_of(node.inputs);
  const std::vector<Address> outputs = addresses_of(node.outputs);
  const Launch launch{kernel.get(), inputs, outputs, node.live_rows ? node.live_rows.data().address() : Address{},
                      Address{scratch.get(), 0}};
  device.run({&launch, 1});
}

}  // namespace

bool writes_nothing(const NodeSpec& spec) {
  return std::ranges::all_of(spec.outputs, [](const Layout& output) { return output.shape.count() == 0; });
}

std::shared_ptr<const Kernel> kernel_for(Device& device, const NodeSpec& spec) {
  static auto* const cache = new LruCache<Kernel>(kCachedKernels);
  std::string key;
  append_key(key, device.id());
  append_key(key, spec);
  return cache->get(std::move(key), [&] {
    if (const std::optional<std::string> reason = device.refusal(spec)) {
      fail<UnsupportedError>("{} cannot run {}: {}", device.describe().name, to_string(spec), *reason);
    }
    ++counters().kernels_prepared;
    return device.prepare(spec);
  });
}

std::vector<Tensor> apply_all(const Op& op, std::vector<Tensor> inputs) {
  Device& device = inputs.front().device();
  for (const Tensor& input : inputs) require_usable(op, input, device);
  const Signature signature = op.infer(layouts_of(inputs));
  for (int input = 0; input < std::ssize(inputs); ++input) {
    if (inputs[input].is_packed() && std::ranges::count(signature.packable, input) == 0) {
      fail<TypeError>("{}: {} is packed; read it back with contiguous()", op.name(), to_string(inputs[input]));
    }
  }
  if (const Result& first = signature.results.front(); first.kind == Result::Kind::view) {
    return {make_view(op, first, inputs[first.input])};
  }

  Node node{op, std::move(inputs)};
  node.live_rows = common_live_rows(op, signature, node.inputs);
  for (const Result& result : signature.results) {
    if (result.kind == Result::Kind::written) {
      require_writable(op.name(), node.inputs[result.input]);
      node.outputs.push_back(node.inputs[result.input]);
    } else {
      const Tensor output = allocate(result.layout, device);
      node.outputs.push_back(node.live_rows ? with_live_rows(output, node.live_rows) : output);
    }
  }
  const Versions read = Recorder::is_any_live() ? versions_of(node.inputs) : Versions();
  for (const Tensor& output : node.outputs) output.data().buffer->note_write();
  if (Trace* trace = Trace::current()) {
    trace->append(node);
  } else if (!RefusalHandler::has_run(node)) {
    execute(node);
  }
  Recorder::offer(node, read);
  return std::move(node.outputs);
}

}  // namespace treadle
