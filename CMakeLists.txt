cmake_minimum_required(VERSION 3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # The hot loops are unrolled and vectorised by hand, so -O3 would add only build time.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Compiler flags of the Release build")
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

project(treadle VERSION 0.1.0 DESCRIPTION "A tensor runtime for transformers" LANGUAGES CXX)

include(cmake/options.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/subproject.cmake)
endif()

# One set of objects serves the programs and the shared libraries. Programs take the same flags, to share precompiled headers.
add_compile_options(-fPIC -fno-semantic-interposition $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)

include(cmake/precompile.cmake)
include(cmake/targets.cmake)

# The layers, lowest first. Each includes only those before it.
set(tensor_layers base formats core ops autograd compile backends nn conformance)
set(engine_layers io hub text models engine api train cluster server cli)

set(layers ${tensor_layers})
if(NOT TREADLE_TENSOR_ONLY)
  list(APPEND layers ${engine_layers})
endif()
if(NOT TREADLE_COMMAND)
  list(REMOVE_ITEM layers cluster server cli)
endif()

foreach(layer IN LISTS layers)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer} ${only_if_used})
  endif()
endforeach()

# Little time is spent in these layers at run time, and -O1 compiles them sooner.
foreach(target IN ITEMS treadle_ops treadle_autograd treadle_compile treadle_gpu treadle_nn treadle_conformance
                        treadle_hub treadle_models treadle_http treadle_server treadle)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,>:-O1>)
  endif()
endforeach()

if(TARGET treadle)
  treadle_use_precompiled(treadle treadle_headers)
endif()

include(cmake/shared_libraries.cmake)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(bench)
endif()

if(TREADLE_BLAS)
  add_subdirectory(plugins/blas)
endif()

if(TREADLE_EXAMPLES)
  add_subdirectory(examples)
endif()

if(TREADLE_PYTHON)
  add_subdirectory(python)
endif()

if(TREADLE_INSTALL)
  add_subdirectory(packaging)
endif()

if(TREADLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
