#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/device.h"
#include "treadle/error.h"

namespace treadle::conformance {

/// What the runtime relies on in a back end.
enum class Rule : std::uint8_t { no_allocation, keeps_its_claims, writes_only_outputs, needs_no_old_content };

class ContractError : public DeviceError {
 public:
  ContractError(Rule rule, const std::string& message) : DeviceError(message), rule_(rule) {}

  Rule rule() const { return rule_; }

 private:
  Rule rule_;
};

/// Throws a ContractError that names the rule, and says where and how `device` broke it.
[[noreturn]] void breach(Rule rule, const Device& device, std::string_view where, std::string_view how);

/// The same for a node, with its case. `launch` is null if there has been none.
[[noreturn]] void breach(Rule rule, Device& device, const NodeSpec& spec, const Launch* launch, std::string_view how);

}  // namespace treadle::conformance
