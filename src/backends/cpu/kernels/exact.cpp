// Loops over elements as they are stored, which round nothing: integer arithmetic, comparisons and choices.

#include <type_traits>

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/simd.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kVectorBytes = 4 * kLanes;

/// A whole vector of elements, and a byte for each of them.
template <class Element>
struct Vectors {
  static constexpr std::int64_t kCount = kVectorBytes / sizeof(Element);
  // NOLINTBEGIN(modernize-use-using): g++ drops the attribute from an alias of a dependent type.
  typedef Element Values __attribute__((vector_size(kVectorBytes)));
  typedef std::int8_t Mask __attribute__((vector_size(kVectorBytes / sizeof(Element))));
  // NOLINTEND(modernize-use-using)
};

/// Calls visit(first, count) for each vector's worth of elements. Only the last can have fewer.
template <class Element, class Visit>
TREADLE_INLINE void for_each_vector_of(std::int64_t count, Visit visit) {
  constexpr std::int64_t kCount = Vectors<Element>::kCount;
  std::int64_t at = 0;
  for (; at + kCount <= count; at += kCount) visit(at, kCount);
  if (at < count) visit(at, count - at);
}

/// Elements `first` and on of an array, and zeros after `count` of them.
template <class Vector>
TREADLE_INLINE Vector load_part(const std::byte* array, std::int64_t first, std::int64_t count) {
  Vector values{};
  __builtin_memcpy(&values, array + first * sizeof values[0], count * sizeof values[0]);
  return values;
}

template <class Vector>
TREADLE_INLINE void store_part(std::byte* array, std::int64_t first, std::int64_t count, Vector values) {
  __builtin_memcpy(array + first * sizeof values[0], &values, count * sizeof values[0]);
}

template <class Element, class Function>
TREADLE_INLINE void map_pairs(const std::byte* a, const std::byte* b, std::byte* out, std::int64_t count,
                              Function function) {
  using Values = typename Vectors<Element>::Values;
  for_each_vector_of<Element>(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    store_part(out, at, some, function(load_part<Values>(a, at, some), load_part<Values>(b, at, some)));
  });
}

template <class Integer>
void combine_as(ops::Arithmetic arithmetic, const std::byte* a, const std::byte* b, std::byte* out,
                std::int64_t count) {
  using Wrapping = std::make_unsigned_t<Integer>;
  if (arithmetic == ops::Arithmetic::add) {
    map_pairs<Wrapping>(a, b, out, count, [](auto x, auto y) { return x + y; });
  } else if (arithmetic == ops::Arithmetic::subtract) {
    map_pairs<Wrapping>(a, b, out, count, [](auto x, auto y) { return x - y; });
  } else if (arithmetic == ops::Arithmetic::multiply) {
    map_pairs<Wrapping>(a, b, out, count, [](auto x, auto y) { return x * y; });
  } else if (arithmetic == ops::Arithmetic::maximum) {
    map_pairs<Integer>(a, b, out, count, [](auto x, auto y) { return x > y ? x : y; });
  } else {
    map_pairs<Integer>(a, b, out, count, [](auto x, auto y) { return x < y ? x : y; });
  }
}

/// 1 or 0 for each lane of a comparison's result.
template <class Element, class Holds>
TREADLE_INLINE auto to_mask(Holds holds) {
  typename Vectors<Element>::Mask mask;
  if constexpr (sizeof(Element) == 4) {
    store_u8(&mask, as<U32>(holds) >> 31);
  } else {
    mask = __builtin_convertvector(holds & 1, typename Vectors<Element>::Mask);
  }
  return mask;
}

template <class Element>
void compare_as(ops::Comparison comparison, const std::byte* a, const std::byte* b, std::byte* mask,
                std::int64_t count) {
  using ops::Comparison;
  const bool swapped = comparison == Comparison::greater || comparison == Comparison::greater_equal;
  const std::byte* left = swapped ? b : a;
  const std::byte* right = swapped ? a : b;
  if (comparison == Comparison::equal) {
    map_pairs<Element>(left, right, mask, count, [](auto x, auto y) { return to_mask<Element>(x == y); });
  } else if (comparison == Comparison::not_equal) {
    map_pairs<Element>(left, right, mask, count, [](auto x, auto y) { return to_mask<Element>(x != y); });
  } else if (comparison == Comparison::less || comparison == Comparison::greater) {
    map_pairs<Element>(left, right, mask, count, [](auto x, auto y) { return to_mask<Element>(x < y); });
  } else {
    map_pairs<Element>(left, right, mask, count, [](auto x, auto y) { return to_mask<Element>(x <= y); });
  }
}

template <class Integer>
void where_as(const std::byte* mask, const std::byte* a, const std::byte* b, std::byte* out, std::int64_t count) {
  using Values = typename Vectors<Integer>::Values;
  for_each_vector_of<Integer>(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const auto bytes = load_part<typename Vectors<Integer>::Mask>(mask, at, some);
    Values holds;
    if constexpr (sizeof(Integer) == 4) {
      holds = as<Values>(load_u8(&bytes));
    } else {
      holds = __builtin_convertvector(bytes, Values);
    }
    const auto x = load_part<Values>(a, at, some);
    const auto y = load_part<Values>(b, at, some);
    store_part(out, at, some, holds == 0 ? y : x);
  });
}

template <class Integer>
void repeat_as(const std::byte* element, std::byte* out, std::int64_t count) {
  const auto values = typename Vectors<Integer>::Values{} + load<Integer>(element);
  for_each_vector_of<Integer>(
      count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA { store_part(out, at, some, values); });
}

}  // namespace

void elementwise::combine_integers(ops::Arithmetic arithmetic, DType dtype, const std::byte* a, const std::byte* b,
                                   std::byte* out, std::int64_t count) {
  if (dtype == DType::i8) return combine_as<std::int8_t>(arithmetic, a, b, out, count);
  if (dtype == DType::i32) return combine_as<std::int32_t>(arithmetic, a, b, out, count);
  combine_as<std::int64_t>(arithmetic, a, b, out, count);
}

void elementwise::compare(ops::Comparison comparison, DType dtype, const std::byte* a, const std::byte* b,
                          std::byte* mask, std::int64_t count) {
  if (dtype == DType::f32) return compare_as<float>(comparison, a, b, mask, count);
  if (dtype == DType::i8) return compare_as<std::int8_t>(comparison, a, b, mask, count);
  if (dtype == DType::i32) return compare_as<std::int32_t>(comparison, a, b, mask, count);
  compare_as<std::int64_t>(comparison, a, b, mask, count);
}

void elementwise::where(std::int64_t element_bytes, const std::byte* mask, const std::byte* a, const std::byte* b,
                        std::byte* out, std::int64_t count) {
  if (element_bytes == 1) return where_as<std::int8_t>(mask, a, b, out, count);
  if (element_bytes == 2) return where_as<std::int16_t>(mask, a, b, out, count);
  if (element_bytes == 4) return where_as<std::int32_t>(mask, a, b, out, count);
  where_as<std::int64_t>(mask, a, b, out, count);
}

void elementwise::repeat(std::int64_t element_bytes, const std::byte* element, std::byte* out, std::int64_t count) {
  if (element_bytes == 1) return repeat_as<std::int8_t>(element, out, count);
  if (element_bytes == 2) return repeat_as<std::int16_t>(element, out, count);
  if (element_bytes == 4) return repeat_as<std::int32_t>(element, out, count);
  repeat_as<std::int64_t>(element, out, count);
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
