#pragma once

// The names under which plug-ins know the ops and their attributes. They are part of the interface, so they are spelt
// out here and do not follow from the C++ names.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/op.h"

namespace treadle::plugin {

/// As treadle_plugin_attribute. A field of a nested struct is named like "norm.epsilon" or "products.0.weight".
struct Attribute {
  std::string name;
  /// For the list of ops: which field holds the value, and what it can be.
  std::string kind;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<double> list;
};

bool is_known_op(std::string_view name);

/// Of an op that is known.
std::vector<Attribute> attributes_of(const Op& op);

/// Every op with its operands and attributes, as text.
std::string list_ops();

}  // namespace treadle::plugin
