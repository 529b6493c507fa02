#include "text/grammar/alternatives.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.h"

namespace treadle::grammar {
namespace {

/// Making a conjunction costs about as much as this many steps without an allocation.
constexpr std::size_t kAllocationSteps = 8;

template <class T>
std::vector<T> as_set(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace

Alternatives::Alternatives(const Schemas& schemas)
    : schemas_(schemas), expanded_(schemas.size()), started_(schemas.size()) {}

void Alternatives::spend(std::size_t steps) {
  steps_ += static_cast<std::int64_t>(steps);
  if (steps_ <= kMaxCombiningSteps) return;
  fail<LimitError>("{} has too many combinations of anyOf, oneOf, allOf and enum: they pass the limit of {} steps",
                   schemas_.where(schemas_.top()), kMaxCombiningSteps);
}

std::vector<Conjunction> Alternatives::of(const Conjunction& all) {
  std::vector<Conjunction> result(1);
  for (const SchemaId id : all) result = product(result, expand(id, 0));
  return result;
}

const std::vector<Conjunction>& Alternatives::expand(SchemaId id, int depth) {
  if (expanded_[id]) return *expanded_[id];
  if (started_[id]) {
    fail<ValueError>("{} is defined by itself: a $ref leads back to it with no object or array between",
                     schemas_.where(id));
  }
  if (depth > kMaxChoiceDepth) {
    fail<LimitError>("{} lies under more than the limit of {} levels of $ref, anyOf, oneOf and allOf",
                     schemas_.where(id), kMaxChoiceDepth);
  }
  started_[id] = true;

  std::vector<Conjunction> result = {schemas_[id].constrains ? Conjunction{id} : Conjunction{}};
  for (const std::vector<SchemaId>& choice : schemas_[id].choices) {
    std::vector<Conjunction> options;
    for (const SchemaId option : choice) {
      for (const Conjunction& all : expand(option, depth + 1)) {
        spend(kAllocationSteps + all.size());
        options.push_back(all);
      }
    }
    result = product(result, options);
  }
  return expanded_[id].emplace(std::move(result));
}

std::vector<Conjunction> Alternatives::product(const std::vector<Conjunction>& left,
                                               const std::vector<Conjunction>& right) {
  std::vector<Conjunction> result;
  for (const Conjunction& a : left) {
    for (const Conjunction& b : right) {
      spend(kAllocationSteps + a.size() + b.size());
      std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result.emplace_back()));
    }
  }
  return as_set(std::move(result));
}

Shape Alternatives::shape(const Conjunction& all) {
  spend(all.size());
  Shape result;
  for (const SchemaId id : all) result = result & schemas_[id].shape;
  return result;
}

Conjunction Alternatives::item(const Conjunction& all, std::size_t index) {
  spend(all.size());
  Conjunction result;
  for (const SchemaId id : all) {
    const Schema& schema = schemas_[id];
    const auto own = index < schema.prefix_items.size() ? schema.prefix_items[index] : schema.other_items;
    if (own) result.push_back(*own);
  }
  return as_set(std::move(result));
}

Conjunction Alternatives::property(const Conjunction& all, Spelling name) {
  spend(all.size());
  Conjunction result;
  for (const SchemaId id : all) {
    const Schema& schema = schemas_[id];
    const auto listed = schema.properties.find(name);
    const auto own = listed != schema.properties.end() ? listed->second : schema.other_properties;
    if (own) result.push_back(*own);
  }
  return as_set(std::move(result));
}

std::vector<Spelling> Alternatives::required(const Conjunction& all) {
  std::vector<Spelling> names;
  for (const SchemaId id : all) names.insert(names.end(), schemas_[id].required.begin(), schemas_[id].required.end());
  spend(all.size() + names.size());
  return names;
}

void Alternatives::check_exclusive(SchemaId id) {
  const std::vector<SchemaId>& options = schemas_[id].exclusive;
  std::vector<Conjunction> earlier;
  for (std::size_t index = 0; index < options.size(); ++index) {
    // The keywords beside the oneOf hold for all of its options, and may be what tells them apart.
    const std::vector<Conjunction> own = product({{id}}, expand(options[index], 0));
    for (const Conjunction& a : own) {
      if (std::ranges::all_of(earlier, [&](const Conjunction& b) { return are_disjoint(a, b); })) continue;
      fail<UnsupportedError>(
          "{} is a keyword that cannot be enforced here, since option {} may overlap an earlier one. Use anyOf.",
          schemas_.where(id, "oneOf"), index);
    }
    earlier.insert(earlier.end(), own.begin(), own.end());
  }
}

bool Alternatives::are_disjoint(const Conjunction& a, const Conjunction& b) {
  const Types shared = (shape(a) & shape(b)).possible_types();
  if (shared != kObject) return shared == 0;
  const auto tells_apart = [&](Spelling name) { return have_disjoint_shapes(property(a, name), property(b, name)); };
  return std::ranges::any_of(required(a), tells_apart) || std::ranges::any_of(required(b), tells_apart);
}

bool Alternatives::have_disjoint_shapes(const Conjunction& a, const Conjunction& b) {
  return std::ranges::all_of(product(of(a), of(b)),
                             [&](const Conjunction& both) { return shape(both).possible_types() == 0; });
}

}  // namespace treadle::grammar
