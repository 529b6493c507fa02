#include "backends/plugin/operand_rules.h"

#include <algorithm>
#include <sstream>
#include <string>

#include "base/fail.h"

namespace treadle::plugin {

OperandRules::OperandRules(std::string_view text) {
  const std::size_t arrow = text.find("->");
  if (arrow == std::string_view::npos) fail<ValueError>("there is no -> before the outputs");
  inputs_ = parse(text.substr(0, arrow));
  outputs_ = parse(text.substr(arrow + 2));
}

std::vector<OperandRules::Rule> OperandRules::parse(std::string_view text) {
  std::vector<Rule> rules;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t stop = std::min(text.find(',', start), text.size());
    std::istringstream words{std::string(text.substr(start, stop - start))};
    Rule& rule = rules.emplace_back();
    for (std::string word; words >> word;) {
      if (word == "dense") {
        rule.dense = true;
      } else if (word == "strided") {
        rule.dense = rule.strided = true;
      } else if (word == "packed") {
        rule.packed = true;
      } else {
        rule.types.push_back(parse_dtype(word));
      }
    }
    if (rule.types.empty()) fail<ValueError>("an operand has no type");
    rule.dense = rule.dense || !rule.packed;
    start = stop + 1;
  }
  return rules;
}

bool OperandRules::admit(const std::vector<Rule>& rules, Layouts operands) {
  const auto fits = [](const Layout& operand, const Rule& rule) {
    const bool lies_well = operand.packed ? rule.packed : (is_dense(operand) ? rule.dense : rule.strided);
    return lies_well && std::ranges::count(rule.types, operand.dtype) > 0;
  };
  return operands.size() <= rules.size() && std::equal(operands.begin(), operands.end(), rules.begin(), fits);
}

bool OperandRules::admit(const NodeSpec& spec) const {
  return admit(inputs_, spec.inputs) && admit(outputs_, spec.outputs);
}

}  // namespace treadle::plugin
