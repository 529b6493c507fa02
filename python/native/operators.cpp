// Tensor's operators and subscripts.

#include <fmt/core.h>

#include <span>

#include "arguments.h"
#include "treadle/error.h"
#include "treadle/ops.h"

namespace treadle::python {
namespace {

// ---- Operators ----

using Operand = std::variant<Tensor, Number>;

struct Binary {
  Tensor (*tensors)(const Tensor&, const Tensor&);
  Tensor (*number)(const Tensor&, double);

  Tensor operator()(const Tensor& a, const Operand& b) const {
    const WithoutGil released;
    const auto* tensor = std::get_if<Tensor>(&b);
    return tensor != nullptr ? tensors(a, *tensor) : number(a, std::get<Number>(b).value);
  }
};

void define(nb::class_<Tensor>& tensor, const char* name, Binary op) {
  tensor.def(name, [op](const Tensor& a, const Operand& b) { return op(a, b); }, nb::is_operator());
}

void define_arithmetic(nb::class_<Tensor>& tensor, std::string_view name, Binary op,
                       Tensor (*reflected)(double, const Tensor&)) {
  define(tensor, fmt::format("__{}__", name).c_str(), op);
  const auto from_right = [reflected](const Tensor& b, Number a) {
    const WithoutGil released;
    return reflected(a.value, b);
  };
  const auto in_place = [op](nb::handle_t<Tensor> self, const Operand& b) {
    const auto a = nb::cast<Tensor>(self);
    const Tensor result = op(a, b);
    {
      const WithoutGil released;
      copy(result, a);
    }
    return self;
  };
  tensor.def(fmt::format("__r{}__", name).c_str(), from_right, nb::is_operator());
  tensor.def(fmt::format("__i{}__", name).c_str(), in_place, nb::is_operator());
}

template <class... Operands>
void define_tensor_op(nb::class_<Tensor>& tensor, const char* name, Tensor (*op)(const Operands&...)) {
  const auto run = [op](const Operands&... operands) {
    const WithoutGil released;
    return op(operands...);
  };
  tensor.def(name, run, nb::is_operator());
}

template <class Other>
void define_in_place(nb::class_<Tensor>& tensor, const char* name, Tensor (*op)(const Tensor&, const Other&)) {
  const auto run = [op](nb::handle_t<Tensor> self, const Other& b) {
    const auto a = nb::cast<Tensor>(self);
    {
      const WithoutGil released;
      copy(op(a, b), a);
    }
    return self;
  };
  tensor.def(name, run, nb::is_operator());
}

// ---- Subscripts ----

/// A view, and perhaps a tensor of indices that is still to be looked up along one of its axes.
struct Selection {
  Tensor view;
  Tensor indices;
  int axis = 0;
};

Tensor sliced(const Tensor& x, int axis, const nb::slice& range) {
  const auto [start, stop, step, count] = range.compute(x.size(axis));
  if (step < 0) throw UnsupportedError("a view cannot step backwards; use flip()");
  return slice(x, axis, start, std::max(start, stop), step);
}

std::int64_t to_index(nb::handle part) {
  std::int64_t index = 0;
  if (nb::isinstance<nb::bool_>(part) || !nb::try_cast(part, index)) {
    throw IndexError(fmt::format("an index is an integer, a slice, None, ... or a Tensor of integers, not this {}",
                                 nb::inst_name(part).c_str()));
  }
  return index;
}

Selection subscript(const Tensor& x, nb::handle index) {
  const nb::tuple parts = nb::isinstance<nb::tuple>(index) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  std::int64_t unnamed = x.rank();
  int ellipses = 0;
  for (const nb::handle part : parts) {
    if (part.is(nb::ellipsis())) {
      ++ellipses;
    } else if (!part.is_none()) {
      --unnamed;
    }
  }
  if (unnamed < 0) throw IndexError(fmt::format("too many indices for {}", to_string(x)));
  if (ellipses > 1) throw IndexError("an index can have only one ellipsis");

  Selection selection{x};
  Tensor& view = selection.view;
  int axis = 0;
  int lookups = 0;
  for (const nb::handle part : parts) {
    if (part.is(nb::ellipsis())) {
      axis += static_cast<int>(unnamed);
    } else if (part.is_none()) {
      view = unsqueeze(view, axis++);
    } else if (nb::isinstance<nb::slice>(part)) {
      view = sliced(view, axis++, nb::borrow<nb::slice>(part));
    } else if (nb::isinstance<Tensor>(part)) {
      selection.indices = nb::cast<Tensor>(part);
      selection.axis = axis++;
      ++lookups;
    } else {
      view = select(view, axis, to_index(part));
      ++lookups;
    }
  }
  // NumPy and PyTorch order the axes of such a result differently.
  if (selection.indices && lookups > 1) {
    throw UnsupportedError("a Tensor in an index goes only with slices, None and ...; index twice, or use gather()");
  }
  return selection;
}

Tensor get_item(const Tensor& x, nb::handle index) {
  const auto [view, indices, axis] = subscript(x, index);
  if (!indices) return view;
  Shape shape;
  for (int before = 0; before < axis; ++before) shape.push_back(view.size(before));
  for (const std::int64_t size : indices.shape()) shape.push_back(size);
  for (int after = axis + 1; after < view.rank(); ++after) shape.push_back(view.size(after));
  const WithoutGil released;
  return reshape(index_select(view, axis, reshape(indices, {indices.count()})), shape);
}

void set_item(const Tensor& x, nb::handle index, const std::variant<Tensor, std::int64_t, Number>& value) {
  const Selection selection = subscript(x, index);
  if (selection.indices) throw UnsupportedError("to write at a Tensor of indices, use put_rows() or scatter()");
  const WithoutGil released;
  if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    copy(from_values(std::span(whole, 1), {}, x.device()), selection.view);
  } else if (const auto* number = std::get_if<Number>(&value)) {
    copy(full({}, number->value, x.dtype(), x.device()), selection.view);
  } else {
    copy(std::get<Tensor>(value), selection.view);
  }
}

}  // namespace

void bind_operators(nb::class_<Tensor>& tensor) {
  define_arithmetic(tensor, "add", {operator+, operator+}, operator+);
  define_arithmetic(tensor, "sub", {operator-, operator-}, operator-);
  define_arithmetic(tensor, "mul", {operator*, operator*}, operator*);
  define_arithmetic(tensor, "truediv", {operator/, operator/}, operator/);
  define(tensor, "__eq__", {equal, equal});
  define(tensor, "__ne__", {not_equal, not_equal});
  define(tensor, "__lt__", {operator<, operator<});
  define(tensor, "__le__", {operator<=, operator<=});
  define(tensor, "__gt__", {operator>, operator>});
  define(tensor, "__ge__", {operator>=, operator>=});
  define_tensor_op(tensor, "__matmul__", matmul);
  define_tensor_op(tensor, "__and__", logical_and);
  define_tensor_op(tensor, "__or__", logical_or);
  define_in_place<Tensor>(tensor, "__iand__", logical_and);
  define_in_place<Tensor>(tensor, "__ior__", logical_or);
  define_in_place<Number>(tensor, "__ipow__", [](const Tensor& x, const Number& to) { return pow(x, to.value); });
  define_tensor_op(tensor, "__invert__", logical_not);
  define_tensor_op(tensor, "__abs__", abs);
  define_tensor_op(tensor, "__neg__", static_cast<Tensor (*)(const Tensor&)>(operator-));
  tensor.def(
      "__pow__",
      [](const Tensor& x, Number exponent) {
        const WithoutGil released;
        return pow(x, exponent.value);
      },
      nb::is_operator());
  tensor.def("__getitem__", get_item, nb::arg("index").none(),
             nb::sig("def __getitem__(self, index: treadle._types.Index, /) -> Tensor"),
             "A view by NumPy's rules for integers, slices, None and `...`. With one Tensor of indices, a copy.");
  tensor.def("__setitem__", set_item, nb::arg("index").none(), nb::arg("value"),
             nb::sig("def __setitem__(self, index: treadle._types.Index, value: Tensor | float, /) -> None"),
             "Writes into a view, as copy() does.");
  // NumPy would otherwise take over `array + tensor`, and leave the tape behind.
  tensor.attr("__array_ufunc__") = nb::none();
}

}  // namespace treadle::python
