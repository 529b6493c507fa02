#pragma once

#include <string>

#include "cli/options.h"
#include "treadle/load_plugin.h"

namespace treadle::cli {

/// Declares --plugin, which loads its files at once. `repeated` gets the flags that would do so again.
inline void declare_plugin_option(Options& options, std::string* repeated = nullptr) {
  const auto load = [repeated](const std::string& file) {
    load_plugin(file);
    if (repeated != nullptr) *repeated += " --plugin '" + file + "'";
  };
  Option& option = options.value("--plugin", "FILE", "Load a back end from a shared library", load);
  option.repeatable = true;
  option.variable = "TREADLE_PLUGIN";
}

}  // namespace treadle::cli
