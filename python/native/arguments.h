#pragma once

// How values pass between Python and the public headers.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "interpreter.h"
#include "treadle/ops/image.h"
#include "treadle/tensor.h"

namespace treadle::python {

/// A number or a list that no Tensor may stand in for. One could, as it has __float__ and __getitem__, but would then
/// lose its gradient or be taken for its rows.
template <class T>
struct Plain {
  T value;
};

using Number = Plain<double>;
using Path = Plain<std::filesystem::path>;
using TensorList = Plain<std::vector<Tensor>>;

/// Python's Device.
struct DeviceHandle {
  Device* device = nullptr;
};

using DeviceChoice = std::variant<DeviceHandle, std::string>;
using Sizes = std::variant<std::int64_t, std::vector<std::int64_t>>;
using Sizes2d = std::variant<std::int64_t, std::pair<std::int64_t, std::int64_t>>;

Device& to_device(const DeviceChoice& choice);
Shape to_shape(const Sizes& sizes);
Size2d to_size2d(const Sizes2d& sizes);

// ---- The parts of the module, each after those whose classes it names ----

void bind_tensor(nb::module_& module);
void bind_operators(nb::class_<Tensor>& tensor);
void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor);
/// Written by generate_ops.py.
void bind_ops(nb::module_& module);
void bind_training(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace treadle::python

namespace nanobind::detail {

template <class T>
struct type_caster<treadle::python::Plain<T>> {
  // nanobind's name for a path lacks the argument that strict mypy asks for.
  NB_TYPE_CASTER(treadle::python::Plain<T>,
                 (const_name<std::is_same_v<T, std::filesystem::path>>(const_name("str | os.PathLike[str]"),
                                                                       make_caster<T>::Name)))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<T> caster;
    if (isinstance<treadle::Tensor>(source) || !caster.from_python(source, flags, cleanup)) return false;
    value.value = std::move(caster.value);
    return true;
  }
};

/// The base of the caster of an enum that is a string in Python. That lists its members in `kNames`.
template <class Enum>
struct ChoiceCaster {
  NB_TYPE_CASTER(Enum, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto& names = type_caster<Enum>::kNames;
    const auto found = std::ranges::find_if(names, [&](const char* name) {
      return PyUnicode_Check(source.ptr()) && PyUnicode_CompareWithASCIIString(source.ptr(), name) == 0;
    });
    value = static_cast<Enum>(found - names.begin());
    return found != names.end();
  }

  static handle from_cpp(Enum choice, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_FromString(type_caster<Enum>::kNames[static_cast<std::size_t>(choice)]);
  }
};

/// The base of the caster of a struct that is a Python class, which takes `kFields` in order. That gives its `Name`.
/// Only named tuples can be read, and None in one stands for no tensor.
template <class Record, auto... kFields>
struct RecordCaster {
  NB_TYPE_CASTER(Record, const_name("object"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      std::size_t index = 0;
      return isinstance(source, python_class()) && (read(source[index++], value.*kFields) && ...);
    } catch (const python_error&) {
      return false;
    }
  }

  static handle from_cpp(const Record& record, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return treadle::python::call(python_class(), nanobind::make_tuple(written(record.*kFields)...)).release();
    } catch (python_error& error) {
      error.restore();
    } catch (const cast_error&) {
      PyErr_NoMemory();
    }
    return {};
  }

 private:
  static object python_class() { return treadle::python::find(type_caster<Record>::Name.text); }

  template <class Field>
  static bool read(const object& source, Field& field) {
    return (std::is_same_v<Field, treadle::Tensor> && source.is_none()) || try_cast(source, field);
  }

  template <class Field>
  static object written(const Field& field) {
    if constexpr (std::is_same_v<Field, treadle::Tensor>) {
      if (!field) return none();
    }
    return nanobind::cast(field, rv_policy::copy);
  }
};

}  // namespace nanobind::detail
