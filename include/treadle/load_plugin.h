#pragma once

#include <string>

namespace treadle {

/// Loads a back end from a shared library (see plugin.h), and returns its name: its devices are NAME:0 and so on.
/// A `file` with no slash is looked for in the folders of TREADLE_PLUGIN_PATH and in the installed lib/treadle, and not
/// in the working directory. The plug-ins in those folders need no such call. Throws FileError if there is no such
/// file, and DeviceError if it is no plug-in, is of another interface version, or has the name of another back end.
std::string load_plugin(const std::string& file);

}  // namespace treadle
