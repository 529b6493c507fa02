add_library(treadle_random_model STATIC random_model.cpp)
target_link_libraries(treadle_random_model PUBLIC treadle_engine treadle_test_support GTest::gtest)
target_compile_options(treadle_random_model PRIVATE ${test_options})
treadle_use_precompiled(treadle_random_model treadle_test_headers)

treadle_test(engine
  SOURCES
    allocations.cpp
    engine_test.cpp
    every_model_test.cpp
    fallback_test.cpp
    launches_test.cpp
    packed_test.cpp
    same_bits_test.cpp
    sampler_test.cpp
    scheduler_state_test.cpp
    scheduler_test.cpp
    split_test.cpp
    warm_step_test.cpp
  USES treadle_random_model)

treadle_test(resources SOURCES resources_test.cpp USES treadle_random_model treadle_watched_heap)

treadle_test(model_nodes SOURCES model_nodes_test.cpp USES treadle_random_model treadle_conformance)

treadle_test(batcher
  SOURCES batcher_state_test.cpp batcher_test.cpp generation_test.cpp refusals_test.cpp
  USES treadle_random_model)

if(TREADLE_GPU)
  treadle_test(engine_opencl SOURCES opencl_test.cpp USES treadle_random_model treadle_strict_driver)
  set_tests_properties(engine_opencl PROPERTIES ENVIRONMENT "POCL_DEVICES=pthread pthread")
  treadle_test(engine_vulkan UNLISTED SOURCES vulkan_test.cpp USES treadle_random_model)
endif()
