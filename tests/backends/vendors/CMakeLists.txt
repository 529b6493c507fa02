treadle_test(vendors
  SOURCES
    cublas_test.cpp
    fake_cuda.cpp
    stream_driver_test.cpp
  USES treadle_conformance)

# These need NVRTC and hipRTC, so only the check gpu_compile builds and runs them. It also compiles declarations.cpp.
if(NOT TREADLE_TENSOR_ONLY)
  add_executable(compilers_test EXCLUDE_FROM_ALL compilers_test.cpp)
  target_link_libraries(compilers_test PRIVATE treadle_backends GTest::gtest_main)
  add_executable(compile_kernels EXCLUDE_FROM_ALL compile_kernels.cpp used_kernels.cpp)
  target_link_libraries(compile_kernels PRIVATE treadle_conformance treadle_engine)
  foreach(program compilers_test compile_kernels)
    target_link_libraries(${program} PRIVATE treadle_test_support GTest::gtest)
    target_compile_options(${program} PRIVATE ${test_options})
    treadle_use_precompiled(${program} treadle_test_headers)
  endforeach()
endif()
