// Arithmetic with numbers and on integers, extremes, comparisons and masks.

#include <fmt/core.h>

#include <functional>

#include "conformance/cases/forms.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using Inputs = std::span<const Tensor>;
using Forms = std::vector<Form>;

const Form kAnyFloats{.data = Data::any};
const Form kModelSized{.shape = {512, 3072}};

Forms joined(Forms first, const Forms& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void add_each(Cases& cases, const char* op, const std::string& prefix, const Forms& forms, int operands,
              const std::function<Tensor(Inputs)>& function) {
  const TensorFunction call = [=](Inputs in) { return as_list(function(in)); };
  for (const Form& form : forms) add_exact(cases, op, prefix + form.params(), form.draw(operands), call);
}

/// An op of a tensor and either another or a number.
struct Overloads {
  const char* op;
  Tensor (*of_tensors)(const Tensor&, const Tensor&);
  Tensor (*with_number)(const Tensor&, double);
};

void add_arithmetic(Cases& cases) {
  const Forms integers = integer_forms(Data::any);
  const Forms floats = joined(few_forms(Data::bell), {kAnyFloats});
  for (const Overloads& each : {Overloads{"add", treadle::operator+, treadle::operator+},
                                Overloads{"subtract", treadle::operator-, treadle::operator-},
                                Overloads{"multiply", treadle::operator*, treadle::operator*},
                                Overloads{"maximum", maximum, maximum}, Overloads{"minimum", minimum, minimum}}) {
    add_each(cases, each.op, "", joined(integers, floats), 2, [=](Inputs in) { return each.of_tensors(in[0], in[1]); });
    add_each(cases, each.op, "b=-7,", integers, 1, [=](Inputs in) { return each.with_number(in[0], -7); });
    add_each(cases, each.op, "b=0.3,", floats, 1, [=](Inputs in) { return each.with_number(in[0], 0.3); });
  }
  add_each(cases, "subtract", "a=5,", joined(integers, all_forms(Data::bell)), 1, [](Inputs in) { return 5 - in[0]; });
  const Forms long_rows = {{.shape = {2, 4200}, .dtype = DType::i8, .view = View::splat, .data = Data::any},
                           {.shape = {2, 600}, .dtype = DType::i64, .view = View::splat, .data = Data::any}};
  add_each(cases, "subtract", "a=5,", long_rows, 1, [](Inputs in) { return 5 - in[0]; });
  add_each(cases, "negate", "", joined(integers, floats), 1, [](Inputs in) { return -in[0]; });

  const TensorFunction by_number = [](Inputs in) { return as_list(in[0] / 0.3); };
  const TensorFunction of_number = [](Inputs in) { return as_list(0.3 / in[0]); };
  for (const Form& form : few_forms(Data::positive)) {
    add_rounded(cases, "divide", "b=0.3," + form.params(), form.draw(1), by_number, by_number, 5);
    add_rounded(cases, "divide", "a=0.3," + form.params(), form.draw(1), of_number, of_number, 5);
  }
}

void add_comparisons(Cases& cases) {
  const Forms forms = joined(joined(few_forms(Data::few), integer_forms(Data::few)),
                             {kAnyFloats, {.dtype = DType::i64, .data = Data::any}});
  for (const Overloads& each :
       {Overloads{"equal", equal, equal}, Overloads{"not_equal", not_equal, not_equal},
        Overloads{"less", operator<, operator<}, Overloads{"less_equal", operator<=, operator<=},
        Overloads{"greater", (operator>), (operator>)}, Overloads{"greater_equal", operator>=, operator>=}}) {
    add_each(cases, each.op, "", forms, 2, [=](Inputs in) { return each.of_tensors(in[0], in[1]); });
    add_each(cases, each.op, "b=1,", forms, 1, [=](Inputs in) { return each.with_number(in[0], 1); });
  }
  add_each(cases, "less", "", all_forms(Data::bell), 2, [](Inputs in) { return in[0] < in[1]; });
  add_each(cases, "is_nan", "", {kAnyFloats, {.dtype = DType::f16, .data = Data::any}}, 1,
           [](Inputs in) { return is_nan(in[0]); });

  const Forms masks = {{.dtype = DType::i8, .data = Data::few}};
  add_each(cases, "logical_not", "", masks, 1, [](Inputs in) { return logical_not(in[0]); });
  add_each(cases, "logical_and", "", masks, 2, [](Inputs in) { return logical_and(in[0], in[1]); });
  add_each(cases, "logical_or", "", masks, 2, [](Inputs in) { return logical_or(in[0], in[1]); });
}

Draw draw_choices(const Form& form, const Shape& mask) {
  return [=](Random& random) {
    Operands operands = form.draw(2)(random);
    operands.emplace_back(integers(random, mask, -1, 1, DType::i8));
    return operands;
  };
}

void add_choices(Cases& cases) {
  const TensorFunction of_tensors = [](Inputs in) { return as_list(where(in[2], in[0], in[1])); };
  for (const Form& form : joined(joined(all_forms(Data::bell), integer_forms(Data::any)), {kAnyFloats})) {
    const Draw draw = draw_choices(form, form.shape);
    add_exact(cases, "where", form.params(), draw, of_tensors);
    add_exact(cases, "where", "number=-3," + form.params(), draw,
              [](Inputs in) { return std::vector{where(in[2], in[0], -3), where(in[2], -3, in[0])}; });
  }
  for (const Shape& mask : {Shape{}, Shape{37}, Shape{5, 1}, Shape{2, 1, 1, 37}}) {
    add_exact(cases, "where", "mask=" + text(mask), draw_choices({}, mask), of_tensors);
  }
  add_exact(
      cases, "where", "dead_rows=1",
      [](Random& random) -> Operands { return {with_poisoned_rows(floats(random, {8, 19}), 5), row_limit(5)}; },
      [](Inputs in) {
        const Tensor x = with_live_rows(in[0], in[1]);
        return as_list(where(x > 0.5, x * 3, abs(x)));
      });
  add_timed(cases, "where", kModelSized.params(), draw_choices(kModelSized, kModelSized.shape), of_tensors);
}

void add_timed_arithmetic(Cases& cases) {
  for (const Shape& other : {kModelSized.shape, Shape{3072}, Shape{512, 1}, Shape{}}) {
    add_timed(
        cases, "multiply", fmt::format("a={},b={}", text(kModelSized.shape), text(other)),
        [=](Random& random) -> Operands { return {floats(random, kModelSized.shape), floats(random, other)}; },
        [](Inputs in) { return as_list(in[0] * in[1]); });
  }
  add_timed(cases, "multiply", "b=0.3," + kModelSized.params(), kModelSized.draw(1),
            [](Inputs in) { return as_list(in[0] * 0.3); });
  add_timed(cases, "less", kModelSized.params(), kModelSized.draw(2), [](Inputs in) { return as_list(in[0] < in[1]); });
}

}  // namespace

void add_arithmetic_cases(Cases& cases) {
  add_arithmetic(cases);
  add_comparisons(cases);
  add_choices(cases);
  add_timed_arithmetic(cases);
}

}  // namespace treadle::conformance
