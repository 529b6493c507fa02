// Tensor, and its elements as Python's values.

#include <fmt/core.h>

#include <span>

#include "arguments.h"
#include "core/graph.h"
#include "treadle/error.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle::python {
namespace {

using namespace nb::literals;
using Axes = nb::typed<nb::tuple, int, nb::ellipsis>;

constexpr std::int64_t kMostShown = 64;

Axes to_tuple(const Shape& shape) {
  return Axes(nb::tuple(nb::cast(std::vector<std::int64_t>(shape.begin(), shape.end()))));
}

/// Nests the elements from `next` on, which it moves past them.
template <class Element>
nb::object nested(const Element*& next, const Shape& shape, int axis) {
  if (axis == shape.rank()) return nb::cast(*next++);
  nb::list list;
  for (std::int64_t index = 0; index < shape[axis]; ++index) list.append(nested(next, shape, axis + 1));
  return list;
}

template <class Element>
nb::object nested(const std::vector<Element>& elements, const Shape& shape) {
  const Element* next = elements.data();
  return nested(next, shape, 0);
}

nb::object to_list(const Tensor& x) {
  return is_integer(x.dtype()) ? nested(to_integers(x), x.shape()) : nested(to_floats(x), x.shape());
}

nb::object item(const Tensor& x) {
  if (x.count() != 1) throw ShapeError(fmt::format("{} is not a single number", to_string(x)));
  return to_list(reshape(x, {}));
}

std::string represent(const Tensor& x) {
  std::string text =
      fmt::format("<Tensor {}{} on {}", to_string(x), x.is_packed() ? " packed" : "", describe(x.device()).name);
  if (x.count() == 0 || x.count() > kMostShown) return text + ">";
  try {
    return fmt::format("{}: {}>", text, nb::repr(to_list(x)).c_str());
  } catch (const ValueError&) {
    return text + ", traced>";
  }
}

nb::typed<nb::iterator, Tensor> rows_of(const Tensor& x) {
  if (x.rank() == 0) throw TypeError(fmt::format("{} has no axis to iterate over", to_string(x)));
  nb::list rows;
  for (std::int64_t row = 0; row < x.size(0); ++row) rows.append(select(x, 0, row));
  return nb::iter(rows);
}

template <class Element>
Tensor from_list(const std::vector<Element>& values, const Sizes& shape) {
  return from_values(values, to_shape(shape));
}

void bind_host_data(nb::module_& module) {
  module.def(
      "empty",
      [](const Sizes& shape, DType dtype, const DeviceChoice& device) {
        return empty(to_shape(shape), dtype, to_device(device));
      },
      "shape"_a, "dtype"_a.noconvert() = DType::f32, "device"_a = "cpu",
      "A contiguous tensor whose elements are not set.");
  module.def(
      "from_bytes",
      [](const nb::bytes& bytes, const Sizes& shape, DType dtype, const DeviceChoice& device) {
        const std::span stored(static_cast<const std::byte*>(bytes.data()), bytes.size());
        const WithoutGil released;
        return from_bytes(stored, to_shape(shape), dtype, to_device(device));
      },
      "data"_a, "shape"_a, "dtype"_a.noconvert(), "device"_a = "cpu",
      "A copy of row-major bytes, which must be exactly as many as the shape needs.");
  module.def(
      "to_bytes",
      [](const Tensor& x) {
        const std::vector<std::byte> stored = to_bytes(x);
        return nb::bytes(stored.data(), stored.size());
      },
      "x"_a, "The stored bytes in row-major order.");
  module.def(
      "_untraced",
      [](const nb::callable& function) {
        nb::object result;
        Trace::outside([&] { result = function(); });
        return result;
      },
      nb::sig("def _untraced(function: collections.abc.Callable[[], Tensor], /) -> Tensor"));
  module.def("_from_floats", from_list<float>);
  module.def("_from_integers", from_list<std::int64_t>);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor", nb::is_final(), nb::is_weak_referenceable(),
                            "A strided view of a buffer. Make one with tensor(), from_dlpack(), zeros() and the like.");
  tensor.def_prop_ro("dtype", &Tensor::dtype, "How the elements are stored.")
      .def_prop_ro(
          "shape", [](const Tensor& x) { return to_tuple(x.shape()); }, "The size of each axis, outermost first.")
      .def_prop_ro(
          "strides", [](const Tensor& x) { return to_tuple(x.strides()); },
          "The distance between neighbours along each axis, in elements.")
      .def_prop_ro(
          "device", [](const Tensor& x) { return DeviceHandle{&x.device()}; }, "Where it lives.")
      .def_prop_ro("ndim", &Tensor::rank, "The number of axes.")
      .def_prop_ro("size", &Tensor::count, "The number of elements.")
      .def_prop_ro("is_contiguous", &Tensor::is_contiguous, "Whether the elements lie in row-major order with no gaps.")
      .def_prop_ro("is_packed", &Tensor::is_packed, "Whether the elements lie in the device's own layout; see pack().")
      .def("tolist", to_list, nb::sig("def tolist(self) -> typing.Any"),
           "The elements, decoded, in nested lists. With no axes, a number.")
      .def("item", item, nb::sig("def item(self) -> int | float"), "Its one element.")
      .def("__float__", [](const Tensor& x) { return nb::float_(item(x)); })
      .def("__int__", [](const Tensor& x) { return nb::int_(item(x)); })
      .def("__bool__", [](const Tensor& x) { return nb::cast<double>(item(x)) != 0; })
      .def("__len__",
           [](const Tensor& x) {
             if (x.rank() == 0) throw TypeError(fmt::format("{} has no length", to_string(x)));
             return x.size(0);
           })
      .def("__iter__", rows_of)
      .def("__repr__", represent);
  bind_operators(tensor);
  bind_dlpack(module, tensor);
  bind_host_data(module);
}

}  // namespace treadle::python
