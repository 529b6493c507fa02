// Sharing memory through DLPack. nanobind's own arrays would not say why one is refused, nor whether it is read-only.

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "arguments.h"
#include "treadle/error.h"
#include "treadle/host_memory.h"
#include "treadle/ops/data.h"

namespace treadle::python {
namespace {

using namespace nb::literals;
using nb::dlpack::dtype_code;
using IntPair = std::pair<int, int>;

constexpr IntPair kHost{1, 0};
constexpr int kPinnedHostType = 3;
/// What the standard keeps for devices that it does not know.
constexpr IntPair kOtherDevice{12, 0};
constexpr std::uint64_t kReadOnlyFlag = 1;
constexpr std::uint64_t kCopiedFlag = 2;

/// DLManagedTensor, from before version 1.
struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  nb::dlpack::dltensor tensor;
  void* context = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

/// DLManagedTensorVersioned.
struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  std::uint32_t major_version = 1;
  std::uint32_t minor_version = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  nb::dlpack::dltensor tensor;
};

constexpr std::array kShared = {DType::f32, DType::f16, DType::bf16, DType::i8, DType::i32, DType::i64};

[[noreturn]] void refuse(std::string_view reason) {
  PyErr_SetString(find("treadle._errors.SharingError").ptr(), fmt::format("cannot share memory: {}", reason).c_str());
  throw nb::python_error();
}

nb::dlpack::dtype to_dlpack(DType dtype) {
  const dtype_code code = is_integer(dtype)      ? dtype_code::Int
                          : dtype == DType::bf16 ? dtype_code::Bfloat
                                                 : dtype_code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * block_bytes(dtype)), 1};
}

// ---- Out ----

template <class Managed>
struct Export {
  Managed managed;
  Tensor tensor;
  Shape shape;
  Strides strides;
};

template <class Managed>
nb::capsule make_capsule(const Tensor& x, void* first, Managed managed) {
  auto owner = std::make_unique<Export<Managed>>(Export<Managed>{managed, x, x.shape(), x.strides()});
  owner->managed.tensor = {
      first, {kHost.first, kHost.second}, x.rank(), to_dlpack(x.dtype()), &owner->shape[0], &owner->strides[0]};
  owner->managed.context = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  PyObject* capsule = PyCapsule_New(&owner->managed, Managed::kName, [](PyObject* self) {
    // Whoever takes the tensor renames the capsule.
    if (PyCapsule_IsValid(self, Managed::kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kName));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = owner.release();
  return nb::steal<nb::capsule>(capsule);
}

IntPair dlpack_device(const Tensor& x) {
  try {
    host_memory(x);
  } catch (const DeviceError&) {
    return kOtherDevice;
  } catch (const Error&) {
    // __dlpack__() will say what else is wrong.
    return kHost;
  }
  return kHost;
}

nb::object to_capsule(Tensor x, nb::handle stream, std::optional<IntPair> max_version, std::optional<IntPair> device,
                      std::optional<bool> copy) {
  if (!stream.is_none()) refuse("host memory has no streams");
  if (device && *device != kHost) refuse(fmt::format("DLPack's device type {} is not the host", device->first));
  if (is_quantized(x.dtype())) refuse(fmt::format("{} is in a block format; cast() it", to_string(x)));
  const bool is_copied = copy.value_or(device && dlpack_device(x) != kHost);
  if (is_copied) {
    const WithoutGil released;
    x = to(clone(x), cpu());
  }
  HostMemory memory;
  try {
    memory = host_memory(x);
  } catch (const Error& error) {
    refuse(error.what());
  }
  if (max_version && max_version->first >= 1) {
    const std::uint64_t flags = (memory.is_read_only ? kReadOnlyFlag : 0) | (is_copied ? kCopiedFlag : 0);
    return make_capsule(x, memory.first, Versioned{.flags = flags});
  }
  if (memory.is_read_only) {
    refuse(fmt::format("{} is read-only, which DLPack before version 1 cannot say; clone() it", to_string(x)));
  }
  return make_capsule(x, memory.first, Unversioned{});
}

/// np.asarray() would otherwise read a tensor as a sequence, element by element.
nb::object to_numpy(nb::handle_t<Tensor> self, nb::handle dtype, std::optional<bool> copy) {
  if (nb::cast<Tensor>(self).dtype() == DType::bf16) refuse("NumPy has no bf16; cast() the tensor to f32");
  return call(find("treadle._arrays.to_numpy"), nb::make_tuple(self, dtype, copy));
}

// ---- In ----

DType from_dlpack(nb::dlpack::dtype given) {
  for (const DType dtype : kShared) {
    if (to_dlpack(dtype) == given) return dtype;
  }
  constexpr std::array kKinds = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string name = given.code >= kKinds.size() || given.lanes != 1
                               ? fmt::format("DLPack's type {} with {} lanes", given.code, given.lanes)
                               : fmt::format("{}{}", kKinds[given.code], given.bits);
  refuse(fmt::format("the elements are {}, not float32, float16, bfloat16, int8, int32 or int64",
                     name == "bool8" ? "bool" : name));
}

template <class Managed>
Tensor adopt(const nb::capsule& capsule, Managed* managed, bool is_read_only) {
  const nb::dlpack::dltensor& given = managed->tensor;
  if (given.device.device_type != kHost.first && given.device.device_type != kPinnedHostType) {
    refuse(fmt::format("the array is on DLPack's device type {}, not in host memory", given.device.device_type));
  }
  const DType dtype = from_dlpack(given.dtype);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    const WithGil held;
    if (self->deleter != nullptr && Py_IsInitialized() != 0) self->deleter(self);
  });
  try {
    const Shape shape(std::span(given.shape, given.ndim));
    const HostMemory memory{static_cast<std::byte*>(given.data) + given.byte_offset, is_read_only};
    const Strides strides = given.strides != nullptr ? Strides(std::span(given.strides, given.ndim))
                                                     : wrap(memory.first, shape, dtype).strides();
    return wrap(memory, shape, strides, dtype, owner);
  } catch (const ValueError& error) {
    refuse(error.what());
  }
}

Tensor from_capsule(const nb::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Unversioned::kName) != 0) {
    return adopt(capsule, static_cast<Unversioned*>(capsule.data()), false);
  }
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName) == 0) refuse("the capsule is not DLPack's, or has been used");
  auto* managed = static_cast<Versioned*>(capsule.data());
  if (managed->major_version != 1) refuse(fmt::format("DLPack's version {} is not known", managed->major_version));
  return adopt(capsule, managed, (managed->flags & kReadOnlyFlag) != 0);
}

}  // namespace

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  tensor.def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             nb::sig("def __dlpack__(self, *, stream: object = None, max_version: tuple[int, int] | None = None, "
                     "dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> typing.Any"),
             "For another library's from_dlpack().");
  tensor.def("__dlpack_device__", dlpack_device, "DLPack's device type and number.");
  tensor.def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
             nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> typing.Any"),
             "For numpy.asarray(), which shares the memory.");
  module.def("_from_capsule", from_capsule, nb::sig("def _from_capsule(capsule: object, /) -> Tensor"));
}

}  // namespace treadle::python
