// The module, with element types and devices.

#include <fmt/core.h>

#include <functional>

#include "arguments.h"
#include "treadle/engine.h"

namespace treadle::python {
namespace {

using namespace nb::literals;

void bind_dtype(nb::module_& module) {
  nb::enum_<DType> dtype(module, "DType", "How elements are stored. Those from q4_0 on are GGUF's block formats.");
  for (const DType each : all_dtypes()) dtype.value(std::string(name(each)).c_str(), each);
  dtype.export_values()
      .def_prop_ro("block_size", block_size, "The elements that are stored together: 1 but in a block format.")
      .def_prop_ro("block_bytes", block_bytes, "The bytes of one block, or of one element.")
      .def_prop_ro("is_float", is_float, "f32, f16 and bf16.")
      .def_prop_ro("is_integer", is_integer, "i8, i32 and i64.")
      .def_prop_ro("is_quantized", is_quantized, "The block formats.");
}

template <class Field>
auto described(Field DeviceInfo::* field) {
  return [field](DeviceHandle self) { return describe(*self.device).*field; };
}

void bind_device(nb::module_& module) {
  nb::class_<DeviceHandle>(module, "Device", "A place where tensors live and ops run.")
      .def(
          "__init__",
          [](DeviceHandle* self, const std::string& name, int threads, const std::string& isa) {
            const WithoutGil released;
            Device& device = open_device(name, {threads, isa});
            if (name != "cpu" && (threads != 0 || !isa.empty())) {
              throw ValueError(fmt::format("threads and isa are options of the CPU, not of {}", name));
            }
            new (self) DeviceHandle{&device};
          },
          "name"_a = "cpu", nb::kw_only(), "threads"_a = 0, "isa"_a = "",
          "One of device_names(). Equal arguments give the same device, and the operands of an op must be on one.\n\n"
          "threads: Of the CPU. 0 takes the least of the physical cores, the affinity mask and the cgroup quota.\n"
          "isa: One of cpu_instruction_sets(). Empty takes the best.")
      .def_prop_ro("name", described(&DeviceInfo::name), "As device_names() has it.")
      .def_prop_ro("description", described(&DeviceInfo::description), "For people.")
      .def_prop_ro("memory_bytes", described(&DeviceInfo::memory_bytes), "All of its memory.")
      .def_prop_ro("free_bytes", described(&DeviceInfo::free_bytes), "What can be allocated now without swapping.")
      .def_prop_ro("features", described(&DeviceInfo::features), "What it has, in its back end's words.")
      .def(
          "__eq__", [](DeviceHandle self, DeviceHandle other) { return self.device == other.device; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](DeviceHandle self) { return std::hash<Device*>()(self.device); })
      .def("__repr__", [](DeviceHandle self) {
        const DeviceInfo info = describe(*self.device);
        return fmt::format("<Device {}: {}>", info.name, info.description);
      });
  module.def("device_names", device_names, "The names that Device takes on this machine.");
  module.def("absent_back_ends", absent_back_ends, "A line for each back end that has no device here, which says why.");
  module.def("cpu_instruction_sets", cpu_instruction_sets, "Those that run on this machine, best first.");
}

}  // namespace

Device& to_device(const DeviceChoice& choice) {
  if (const auto* handle = std::get_if<DeviceHandle>(&choice)) return *handle->device;
  const auto& name = std::get<std::string>(choice);
  return name == "cpu" ? cpu() : open_device(name);
}

Shape to_shape(const Sizes& sizes) {
  if (const auto* size = std::get_if<std::int64_t>(&sizes)) return {*size};
  return Shape(std::get<1>(sizes));
}

Size2d to_size2d(const Sizes2d& sizes) {
  if (const auto* both = std::get_if<std::int64_t>(&sizes)) return *both;
  return std::make_from_tuple<Size2d>(std::get<1>(sizes));
}

}  // namespace treadle::python

NB_MODULE(_native, module) {
  using namespace treadle::python;
  join_interpreter();
  module.def("_version", [] { return std::string(treadle::engine::version()); });
  bind_dtype(module);
  bind_device(module);
  bind_tensor(module);
  bind_ops(module);
  bind_training(module);
  bind_model(module);
}
