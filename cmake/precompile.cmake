# Most source files spend longer on the standard headers than on themselves. Only system headers are precompiled, so no
# edit rebuilds everything. The clang build goes without, and so finds any #include that a file lacks.

find_package(fmt REQUIRED)

# A file with flags of its own reads the headers as text, which is no cause for a warning.
set(CMAKE_CXX_COMPILE_OPTIONS_INVALID_PCH "")

# Defines a target that precompiles the common headers, and HEADERS as well.
function(treadle_precompile target)
  if(NOT TREADLE_PRECOMPILE)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;USES;OPTIONS")
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_link_libraries(${target} PRIVATE fmt::fmt ${arg_USES})
  target_compile_options(${target} PRIVATE ${arg_OPTIONS})
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <cmath> <filesystem> <functional> <map> <memory> <mutex> <optional> <span> <string>
    <unordered_map> <variant> <vector> <fmt/core.h> ${arg_HEADERS})
endfunction()

# Lets `target` use what `headers` precompiled.
function(treadle_use_precompiled target headers)
  if(TREADLE_PRECOMPILE)
    target_link_libraries(${target} PRIVATE fmt::fmt)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

treadle_precompile(treadle_headers OPTIONS -ffp-contract=off -fno-math-errno)
