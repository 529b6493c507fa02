#pragma once

#include <string>
#include <vector>

#include "backends/plugin/operand_rules.h"
#include "treadle/plugin.h"

namespace treadle::plugin {

/// One way in which a plug-in runs an op.
struct Offer {
  treadle_plugin_op op;
  OperandRules rules;
};

/// What a plug-in declares, once that has been checked.
struct BackEnd {
  /// Loads a library by its absolute path. Throws DeviceError, naming it, unless it is a sound plug-in of this version.
  explicit BackEnd(std::string path);

  /// At least 1. Throws DeviceError, saying why there is none.
  int count_devices() const;

  std::string file;
  std::string name;
  treadle_plugin table{};
  std::vector<Offer> offers;
};

}  // namespace treadle::plugin
