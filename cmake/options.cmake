# What to build. Inside another project, the default is the libraries and nothing else.

include(CMakeDependentOption)

set(downloads_by_default ON)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT DEFINED TREADLE_DOWNLOADS AND NOT TREADLE_TENSOR_ONLY)
  find_package(CURL 7.84 QUIET)
  find_package(OpenSSL QUIET COMPONENTS Crypto)
  if(NOT CURL_FOUND OR NOT OPENSSL_FOUND)
    message(STATUS "treadle will not download models, as libcurl 7.84 or OpenSSL is missing")
    set(downloads_by_default OFF)
  endif()
endif()

option(TREADLE_TENSOR_ONLY "Build only the tensor library and its harness, which need just fmt and spdlog" OFF)
option(TREADLE_DOWNLOADS "Download models from the hub, with libcurl and OpenSSL" ${downloads_by_default})
option(TREADLE_GPU "Build the OpenCL, CUDA and HIP back ends, which need no SDK" ON)
option(TREADLE_VULKAN "With those, build the Vulkan back end if glslc and its headers are found" ON)
option(TREADLE_MPI "Build the module that splits a model over MPI ranks, if MPI is found" ON)
option(TREADLE_BUILD_TESTS "Build the tests" OFF)
option(TREADLE_FUZZ "With the tests, build the fuzzer, which needs clang" OFF)
option(TREADLE_WERROR "Treat warnings in the source as errors" OFF)
option(TREADLE_PRECOMPILE "Precompile the common standard headers" OFF)
cmake_dependent_option(TREADLE_COMMAND "Build the command and its server, with Boost, CLI11, libedit, libcurl and OpenSSL"
  ${PROJECT_IS_TOP_LEVEL} "NOT TREADLE_TENSOR_ONLY" OFF)
cmake_dependent_option(TREADLE_BLAS "Build the BLAS plug-in, if OpenBLAS is found" ${PROJECT_IS_TOP_LEVEL}
  "NOT TREADLE_TENSOR_ONLY;NOT CMAKE_CROSSCOMPILING" OFF)
cmake_dependent_option(TREADLE_PYTHON "Build the Python package, with nanobind" OFF "NOT TREADLE_TENSOR_ONLY" OFF)
cmake_dependent_option(TREADLE_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL} "NOT TREADLE_TENSOR_ONLY" OFF)
cmake_dependent_option(TREADLE_INSTALL "Provide for installing and packaging" ${PROJECT_IS_TOP_LEVEL}
  "NOT TREADLE_TENSOR_ONLY" OFF)

if(TREADLE_BUILD_TESTS AND NOT TREADLE_TENSOR_ONLY AND NOT (TREADLE_COMMAND AND TREADLE_DOWNLOADS))
  message(FATAL_ERROR "TREADLE_BUILD_TESTS needs TREADLE_COMMAND and TREADLE_DOWNLOADS, or else TREADLE_TENSOR_ONLY")
endif()
