add_executable(run_harness run_harness.cpp)
target_link_libraries(run_harness PRIVATE treadle_conformance)
treadle_compile_rules(run_harness)

# For tests/live.
add_executable(dump_case dump_case.cpp)
target_link_libraries(dump_case PRIVATE treadle_conformance)
treadle_compile_rules(dump_case)

treadle_test(conformance
  SOURCES
    cases_test.cpp
    faults_test.cpp
    gradient_faults_test.cpp
    harness_test.cpp
    node_text_test.cpp
    speed_test.cpp
    strict_test.cpp
  USES treadle_conformance)
