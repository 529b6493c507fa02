#include "conformance/strict/contract.h"

#include <fmt/core.h>

#include <array>

#include "conformance/nodes/node_text.h"

namespace treadle::conformance {
namespace {

std::string_view wording(Rule rule) {
  constexpr std::array kWordings = {"a launch neither allocates nor uploads", "a node that is not refused runs",
                                    "a launch writes only its outputs and its scratch",
                                    "results do not depend on what outputs or scratch held"};
  return kWordings.at(static_cast<std::size_t>(rule));
}

/// A device that has failed may no longer give up its operands.
std::string params_if_readable(Device& device, const NodeSpec& spec, const Launch* launch) {
  try {
    return node_params(spec, device, launch);
  } catch (const Error&) {
    return node_params(spec, device, nullptr);
  }
}

}  // namespace

void breach(Rule rule, const Device& device, std::string_view where, std::string_view how) {
  throw ContractError(
      rule, fmt::format("{} broke the rule that {}, in {}: {}", device.describe().name, wording(rule), where, how));
}

void breach(Rule rule, Device& device, const NodeSpec& spec, const Launch* launch, std::string_view how) {
  if (!can_spell(spec.op)) breach(rule, device, to_string(spec), how);
  breach(rule, device, to_string(spec),
         fmt::format("{}. Its case is '{}({})'", how, spec.op.name(), params_if_readable(device, spec, launch)));
}

}  // namespace treadle::conformance
