find_package(CLI11 REQUIRED)

add_executable(treadle
  bench.cpp
  convert.cpp
  devices.cpp
  inspect.cpp
  main.cpp
  model_options.cpp
  model_text.cpp
  ops.cpp
  options.cpp
  output.cpp
  parser.cpp
  perplexity.cpp
  run.cpp
  template.cpp
  tokenize.cpp)
treadle_compile_rules(treadle)
target_link_libraries(treadle PRIVATE CLI11::CLI11
  treadle_backends
  treadle_conformance
  treadle_engine
  treadle_hub)

# Parsing arguments takes no time to speak of, and optimising CLI11 takes the compiler a lot.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
