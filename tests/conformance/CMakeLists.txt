add_executable(run_harness run_harness.cpp)
target_link_libraries(run_harness PRIVATE treadle_conformance)
treadle_compile_rules(run_harness)

treadle_test(conformance
  SOURCES
    cases_test.cpp
    faults_test.cpp
    gradient_faults_test.cpp
    harness_test.cpp
    speed_test.cpp
  USES treadle_conformance)
