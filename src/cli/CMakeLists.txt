find_package(CLI11 REQUIRED)

add_executable(treadle
  main.cpp
  options.cpp
  output.cpp
  parser.cpp)
treadle_compile_rules(treadle)
target_link_libraries(treadle PRIVATE CLI11::CLI11
  treadle_base)

# Parsing arguments takes no time to speak of, and optimising CLI11 takes the compiler a lot.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
