#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "text/grammar/schema.h"

namespace treadle::grammar {

/// The longest chain of references and choices that apply to one value.
inline constexpr int kMaxChoiceDepth = 64;
/// The most steps spent on combining schemas.
inline constexpr std::int64_t kMaxCombiningSteps = 2'000'000;

/// Schemas that a value must all match, in rising order. With none, any value does.
using Conjunction = std::vector<SchemaId>;

/// Multiplies out $ref, allOf, anyOf, oneOf, enum and const. Every function throws LimitError past the limits above.
class Alternatives {
 public:
  explicit Alternatives(const Schemas& schemas);

  /// A value matches `all` if it matches the keywords other than those six in any one of the results. Throws ValueError
  /// for a schema that is defined by itself.
  std::vector<Conjunction> of(const Conjunction& all);

  // What one such result says of a value, and of the values in it.
  Shape shape(const Conjunction& all);
  Conjunction item(const Conjunction& all, std::size_t index);
  /// With no name, for a property that none of them lists.
  Conjunction property(const Conjunction& all, Spelling name);
  std::vector<Spelling> required(const Conjunction& all);

  /// A oneOf is written as an anyOf. This throws UnsupportedError unless that plainly comes to the same.
  void check_exclusive(SchemaId id);

  void spend(std::size_t steps);

 private:
  const std::vector<Conjunction>& expand(SchemaId id, int depth);
  std::vector<Conjunction> product(const std::vector<Conjunction>& left, const std::vector<Conjunction>& right);
  /// Whether the two share no value, going by their shapes and by those of their required properties.
  bool are_disjoint(const Conjunction& a, const Conjunction& b);
  bool have_disjoint_shapes(const Conjunction& a, const Conjunction& b);

  const Schemas& schemas_;
  std::vector<std::optional<std::vector<Conjunction>>> expanded_;
  std::vector<bool> started_;
  std::int64_t steps_ = 0;
};

}  // namespace treadle::grammar
