treadle_test(backends
  SOURCES
    devices_test.cpp
    reference_test.cpp
    same_bits_test.cpp
    self_test_test.cpp
    streaming_test.cpp
  USES treadle_conformance)

if(TREADLE_GPU)
  add_subdirectory(gpu)
  add_subdirectory(vendors)
endif()

if(TARGET mock_plugin)
  treadle_test(plugin SOURCES plugin_test.cpp USES treadle_conformance)
  add_dependencies(plugin_test mock_plugin)
endif()
