add_library(treadle_strict_driver STATIC strict_driver.cpp strict_queue.cpp)
target_link_libraries(treadle_strict_driver PUBLIC treadle_conformance treadle_test_support GTest::gtest)
target_compile_options(treadle_strict_driver PRIVATE ${test_options})
treadle_use_precompiled(treadle_strict_driver treadle_test_headers)

treadle_test(gpu
  SOURCES
    attention_kernels_test.cpp
    kernel_cache_test.cpp
    pitfalls_test.cpp
    pool_test.cpp
    replay_test.cpp
    row_kernels_test.cpp
    strict_driver_test.cpp
    timeline_test.cpp
    weight_kernels_test.cpp
  USES treadle_strict_driver)

treadle_test(vulkan SOURCES vulkan_test.cpp USES treadle_conformance)
if(TARGET treadle_vulkan)
  target_sources(vulkan_test PRIVATE vulkan_faults_test.cpp)
  target_include_directories(vulkan_test SYSTEM PRIVATE ${TREADLE_VULKAN_HEADERS})
endif()

# For the check `oclgrind`.
add_executable(kernel_cases kernel_cases.cpp)
target_link_libraries(kernel_cases PRIVATE treadle_conformance)
treadle_compile_rules(kernel_cases)
