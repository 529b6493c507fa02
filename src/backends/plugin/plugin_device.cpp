#include "backends/plugin/plugin_device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/plugin/launches.h"
#include "backends/plugin/node_view.h"
#include "backends/plugin/runtime.h"
#include "base/copy_bytes.h"
#include "base/fail.h"
#include "base/machine.h"
#include "core/launch_watch.h"
#include "ops/copy.h"

namespace treadle::plugin {
namespace {

/// How a node will run, or why it will not.
struct Choice {
  /// Null for a copy that the runtime does itself.
  const treadle_plugin_op* op = nullptr;
  std::optional<std::string> refusal;
};

class PluginDevice final : public Device, public MemoryGauge {
 public:
  explicit PluginDevice(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  DeviceInfo describe() const override {
    const std::scoped_lock lock(runtime_->mutex);
    const gpu::DriverInfo& info = runtime_->info();
    const std::string origin = fmt::format("plug-in {}", runtime_->back_end().file);
    if (uses_host_memory()) {
      const Machine machine;
      return {info.name, info.description, machine.memory_bytes(), machine.free_bytes(), {origin, "host memory"}};
    }
    const gpu::Pool& pool = *runtime_->pool();
    return {info.name,
            info.description,
            info.memory_bytes,
            pool.free_bytes(),
            {origin, runtime_->captures ? "graphs" : "launch lists", fmt::format("pool: {}", pool.name())}};
  }

  bool uses_host_memory() const override { return runtime_->pool() == nullptr; }

  std::int64_t spare_bytes() const override {
    const std::scoped_lock lock(runtime_->mutex);
    return runtime_->table().free_bytes != nullptr ? runtime_->table().free_bytes(runtime_->handle()) : 0;
  }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override {
    return runtime_->make_buffer(bytes, use);
  }

  void upload(std::span<const std::byte> bytes, Address destination) override {
    if (bytes.empty()) return;
    if (uses_host_memory()) {
      copy_bytes(bytes, destination.host());
      return;
    }
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->finish();
    const treadle_plugin_address to = runtime_->address_of(destination);
    runtime_->check(runtime_->table().upload(runtime_->handle(), bytes.data(), to, std::ssize(bytes)), "an upload");
  }

  void download(Address source, std::span<std::byte> bytes) override {
    if (bytes.empty()) return;
    if (uses_host_memory()) {
      std::copy_n(source.host(), bytes.size(), bytes.begin());
      return;
    }
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->finish();
    const treadle_plugin_address from = runtime_->address_of(source);
    runtime_->check(runtime_->table().download(runtime_->handle(), from, bytes.data(), std::ssize(bytes)),
                    "a download");
  }

  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    const std::scoped_lock lock(runtime_->mutex);
    const Layout dense = dense_layout(dtype, shape);
    const std::int64_t own = own_layout_bytes(dense);
    return own > 0 ? own : extent_bytes(dense);
  }

  std::optional<std::string> refusal(const NodeSpec& spec) const override {
    const std::scoped_lock lock(runtime_->mutex);
    return choose(spec).refusal;
  }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    const std::scoped_lock lock(runtime_->mutex);
    const Choice choice = choose(spec);
    if (choice.refusal) fail<DeviceError>("{} no longer takes {}", runtime_->info().name, to_string(spec));
    return make_kernel(runtime_, choice.op, as_seen(spec));
  }

  void run(std::span<const Launch> launches) override {
    const std::scoped_lock lock(runtime_->mutex);
    run_launches(*runtime_, launches);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    const std::scoped_lock lock(runtime_->mutex);
    return record_launches(runtime_, launches);
  }

  void finish() override {
    const std::scoped_lock lock(runtime_->mutex);
    runtime_->finish();
  }

 private:
  std::int64_t own_layout_bytes(const Layout& dense) const {
    if (runtime_->table().packed_bytes == nullptr) return 0;
    const treadle_plugin_operand operand = operand_view(dense);
    return runtime_->table().packed_bytes(runtime_->handle(), &operand);
  }

  /// What is packed is dense to a plug-in that has no layout of its own for it.
  NodeSpec as_seen(NodeSpec spec) const {
    for (std::vector<Layout>* operands : {&spec.inputs, &spec.outputs}) {
      for (Layout& operand : *operands) {
        if (!operand.packed) continue;
        const Layout dense = dense_layout(operand.dtype, operand.shape);
        if (own_layout_bytes(dense) <= 0) operand = dense;
      }
    }
    return spec;
  }

  /// In host memory, all but packing is better left to the CPU.
  bool is_plain_copy(const NodeSpec& given, const NodeSpec& seen) const {
    if (seen.op.as<ops::Copy>() == nullptr || seen.has_live_rows) return false;
    if (uses_host_memory() && std::ranges::none_of(given.inputs, &Layout::packed)) return false;
    return std::ranges::all_of(seen.inputs, is_dense) && seen.inputs[0].dtype == seen.inputs[1].dtype;
  }

  Choice choose(const NodeSpec& given) const {
    const NodeSpec seen = as_seen(given);
    if (is_plain_copy(given, seen)) return {};
    std::optional<std::string> objection;
    std::string taken;
    for (const auto& [op, rules] : runtime_->back_end().offers) {
      if (seen.op.name() != op.name) continue;
      taken += fmt::format("{}({})", taken.empty() ? "" : " or ", op.operands);
      if (!rules.admit(seen)) continue;
      if (op.refuse == nullptr) return {&op};
      const NodeView node(seen);
      const char* const reason = op.refuse(runtime_->handle(), node.get());
      if (reason == nullptr) return {&op};
      objection = reason;
    }
    if (taken.empty()) return {.refusal = "it has no kernel for this op"};
    return {.refusal = objection.value_or("it takes only " + taken)};
  }

  std::shared_ptr<Runtime> runtime_;
};

}  // namespace

std::unique_ptr<Device> make_plugin_device(const BackEnd& back_end, int index, int threads) {
  return std::make_unique<PluginDevice>(std::make_shared<Runtime>(back_end, index, threads));
}

}  // namespace treadle::plugin
