#include "conformance/nodes/op_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "backends/plugin/attributes.h"
#include "ops/copy.h"
#include "ops/linear.h"
#include "ops/take_rows.h"

namespace treadle::conformance {
namespace {

using namespace ops;
using Names = std::vector<std::string>;

/// As plug-ins know them.
template <class Enum>
Names names_of(Enum /*any*/) {
  constexpr std::string_view kWords = plugin::kNames<Enum>;
  Names names;
  for (std::size_t i = 0; i < plugin::word_count(kWords); ++i) names.push_back(plugin::word_at(kWords, i));
  return names;
}

template <class Value>
std::string spell(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return names_of(value).at(static_cast<std::size_t>(value));
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string_view>) {
    return fmt::format("{}", value);
  } else {
    std::string items;
    const auto add = [&](const auto& item) { items += (items.empty() ? "" : ",") + spell(item); };
    if constexpr (requires { value.begin(); }) {
      std::ranges::for_each(value, add);
      return "[" + items + "]";
    } else {
      std::apply([&](const auto&... fields) { (add(fields), ...); }, detail::fields_of(value));
      return "{" + items + "}";
    }
  }
}

template <class Value>
void read(CaseReader& reader, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    const Names names = names_of(value);
    const std::string_view word = reader.word();
    const auto found = std::ranges::find(names, word);
    if (found == names.end()) fail<ValueError>("the case has {} in place of one of {}", word, fmt::join(names, ", "));
    value = static_cast<Value>(found - names.begin());
  } else if constexpr (std::is_same_v<Value, bool>) {
    value = reader.take("true");
    if (!value && !reader.take("false")) reader.lacks("true or false");
  } else if constexpr (std::is_arithmetic_v<Value>) {
    value = reader.number<Value>();
  } else if constexpr (std::is_same_v<Value, std::string_view>) {
    // It only names a caller in errors, and must outlive the text.
    reader.word();
    value = "the case";
  } else if constexpr (requires { value.emplace_back(); }) {
    reader.list([&] { read(reader, value.emplace_back()); });
  } else {
    reader.expect("{");
    int index = 0;
    [[maybe_unused]] const auto next = [&]<class Field>(const Field& field) {
      if (index++ > 0) reader.expect(",");
      read(reader, const_cast<Field&>(field));
    };
    std::apply([&](const auto&... fields) { (next(fields), ...); }, detail::fields_of(value));
    reader.expect("}");
  }
}

/// Whether input `index` is absent, or f32 of this shape with its rows in one piece.
bool is_stage(int index, Layouts in, const Shape& shape) {
  if (index == kAbsent) return true;
  if (index < 0 || index >= std::ssize(in)) return false;
  return in[index].dtype == DType::f32 && in[index].shape == shape && column_stride(in[index]) == 1;
}

bool fits(const auto& /*op*/, Layouts /*in*/) { return true; }
bool fits(const Sort& op, Layouts in) { return op.count >= 0 && op.count <= in[0].shape[-1]; }
bool fits(const Gather& op, Layouts in) { return op.axis >= 0 && op.axis < in[0].shape.rank(); }
bool fits(const ExpertLinear& /*op*/, Layouts in) { return in[2].shape.rank() == 2; }
bool fits(const Fill& /*op*/, Layouts in) { return is_dense(in[0]); }

bool fits(const RopeTable& op, Layouts in) {
  const auto is_axis = [&](std::int32_t axis) { return axis >= 0 && axis < op.positions_per_token(in[0].shape); };
  return op.axes.size() == op.frequencies.size() && std::ranges::all_of(op.axes, is_axis);
}

bool fits(const RopeWriteCache& op, Layouts in) {
  op.rope.infer(std::array{in[WriteCache::kKeys], in[RopeWriteCache::kTable]});
  return in[WriteCache::kKeys].dtype == DType::f32;
}

bool fits(const AffineNorm& op, Layouts in) {
  return is_stage(op.gain, in, in[0].shape) && is_stage(op.shift, in, in[0].shape) && in[0].dtype == DType::f32;
}

bool fits(const FusedLinear& op, Layouts in) {
  const auto is_weight = [&](int index) { return index > 0 && index < std::ssize(in) && in[index].shape.rank() == 2; };
  const auto is_whole = [&](const Product& stages) {
    if (!is_weight(stages.weight)) return false;
    const Shape shape = Linear{}.infer(std::array{in[0], in[stages.weight]}).results[0].layout.shape;
    return (stages.up == kAbsent || (is_weight(stages.up) && in[stages.up].shape == in[stages.weight].shape)) &&
           is_stage(stages.scale, in, shape) && is_stage(stages.bias, in, shape) &&
           is_stage(stages.residual, in, shape) && (stages.residual == kAbsent || is_dense(in[stages.residual]));
  };
  return !op.products.empty() && op.products.size() <= FusedLinear::kMaxProducts && fits(op.norm, in) &&
         std::ranges::all_of(op.products, is_whole);
}

bool fits(const Attention& op, Layouts in) {
  using Roles = AttentionRoles;
  if (op.given.count() != std::ssize(in) || op.given.bits >> Roles::kRoles != 0) return false;
  const auto has_three_axes = [&](int role) { return op.given.has(role) && in[op.given.index(role)].shape.rank() > 2; };
  return has_three_axes(Roles::kQueries) && has_three_axes(Roles::kKeys) &&
         (!op.given.has(Roles::kTable) || has_three_axes(Roles::kTable)) &&
         op.given.has(Roles::kQueryOffsets) == op.given.has(Roles::kKeyOffsets);
}

struct Spelling {
  std::string_view name;
  int fewest_inputs;
  int most_inputs;
  std::string (*spell)(const Op&);
  Op (*read)(CaseReader&);
  bool (*fits)(const Op&, Layouts);
};

template <class Definition>
constexpr Spelling spelling(int fewest_inputs, int optional_inputs = 0) {
  const auto read_definition = [](CaseReader& reader) -> Op {
    Definition definition{};
    read(reader, definition);
    return definition;
  };
  return {Definition::kName,
          fewest_inputs,
          fewest_inputs + optional_inputs,
          [](const Op& op) { return spell(*op.as<Definition>()); },
          read_definition,
          [](const Op& op, Layouts in) { return fits(*op.as<Definition>(), in); }};
}

constexpr std::array kSpellings = {spelling<Activate>(1),
                                   spelling<AffineNorm>(1, 2),
                                   spelling<Attention>(2, 9),
                                   spelling<Binary>(2),
                                   spelling<BinaryWithNumber>(1),
                                   spelling<Copy>(2),
                                   spelling<ExpertLinear>(3),
                                   spelling<Fill>(1),
                                   spelling<FusedLinear>(2, 21),
                                   spelling<Gated>(2),
                                   spelling<Gather>(2),
                                   spelling<Linear>(2),
                                   spelling<Norm>(1),
                                   spelling<PagedAttention>(6, 1),
                                   spelling<Reduce>(1),
                                   spelling<Rope>(2),
                                   spelling<RopeTable>(1),
                                   spelling<RopeWriteCache>(8),
                                   spelling<SlotConv>(5),
                                   spelling<SlotScan>(8, 1),
                                   spelling<SoftCap>(1),
                                   spelling<Softmax>(1),
                                   spelling<Sort>(1),
                                   spelling<TakeRows>(2),
                                   spelling<Unary>(1),
                                   spelling<WriteCache>(7)};

const Spelling* spelling_of(std::string_view name) {
  const auto* found = std::ranges::find(kSpellings, name, &Spelling::name);
  return found == kSpellings.end() ? nullptr : found;
}

}  // namespace

bool can_spell(const Op& op) { return spelling_of(op.name()) != nullptr; }

std::string spell_attributes(const Op& op) { return can_spell(op) ? spelling_of(op.name())->spell(op) : "?"; }

Op read_op(std::string_view name, CaseReader& reader) {
  if (const Spelling* known = spelling_of(name)) return known->read(reader);
  Names names;
  for (const Spelling& known : kSpellings) names.emplace_back(known.name);
  fail<ValueError>("a node's case cannot be of \"{}\", only of {}", name, fmt::join(names, ", "));
}

void require_fit(const Op& op, Layouts inputs) {
  const Spelling& known = *spelling_of(op.name());
  if (std::ssize(inputs) < known.fewest_inputs || std::ssize(inputs) > known.most_inputs) {
    fail<ValueError>("{} does not take {} inputs", op.name(), inputs.size());
  }
  if (!known.fits(op, inputs)) fail<ValueError>("the attributes of {} do not fit its inputs", op.name());
  op.infer(inputs);
}

}  // namespace treadle::conformance
