#pragma once

#include <string_view>
#include <vector>

#include "core/node.h"

namespace treadle::plugin {

/// The types and layouts that a plug-in takes, from a text like "f32 strided, f16 bf16 packed -> f32".
class OperandRules {
 public:
  /// Throws ValueError, naming what it cannot read.
  explicit OperandRules(std::string_view text);

  bool admit(const NodeSpec& spec) const;

 private:
  struct Rule {
    std::vector<DType> types;
    bool dense = false;
    bool strided = false;
    bool packed = false;
  };

  static std::vector<Rule> parse(std::string_view text);
  static bool admit(const std::vector<Rule>& rules, Layouts operands);

  std::vector<Rule> inputs_;
  std::vector<Rule> outputs_;
};

}  // namespace treadle::plugin
