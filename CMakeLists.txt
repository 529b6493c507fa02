cmake_minimum_required(VERSION 3.25)
project(treadle VERSION 0.1.0 DESCRIPTION "A tensor runtime for transformers" LANGUAGES CXX)

option(TREADLE_BUILD_TESTS "Build the tests" OFF)
option(TREADLE_WERROR "Treat warnings in the source as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/targets.cmake)

# The layers, lowest first. Each includes only those before it.
set(layers base formats core ops compile backends conformance io hub text nn models engine cli)

foreach(layer IN LISTS layers)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

if(TREADLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
