if(CMAKE_CROSSCOMPILING)
  add_subdirectory(${TREADLE_GTEST_SOURCE} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# Optimising test bodies costs more time in the compiler than it saves in the run.
set(test_options -O0 -ffp-contract=off)
treadle_precompile(treadle_test_headers HEADERS <gtest/gtest.h> USES GTest::gtest OPTIONS ${test_options})

add_library(treadle_test_support STATIC support/resource_cap.cpp support/test_file.cpp)
target_include_directories(treadle_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Only this file is told where the clone lies, so a compiler cache can share the other objects between clones.
set_source_files_properties(support/test_file.cpp PROPERTIES
  COMPILE_DEFINITIONS TREADLE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

add_library(treadle_watched_heap OBJECT support/watched_heap.cpp)
target_link_libraries(treadle_watched_heap PRIVATE treadle_test_support)

add_library(treadle_test_oracle STATIC support/oracle.cpp)
target_link_libraries(treadle_test_oracle PUBLIC treadle_conformance treadle_test_support GTest::gtest)
target_compile_options(treadle_test_oracle PRIVATE ${test_options})
treadle_use_precompiled(treadle_test_oracle treadle_test_headers)

# Defines the GoogleTest program <name>_test and registers it with CTest, unless it is UNLISTED: a check then runs it.
function(treadle_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNLISTED" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} treadle_test_support GTest::gtest GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE ${test_options})
  treadle_use_precompiled(${name}_test treadle_test_headers)
  if(NOT arg_UNLISTED)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

file(GLOB suites */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  cmake_path(GET folder FILENAME layer)
  if(NOT TREADLE_TENSOR_ONLY OR layer IN_LIST tensor_layers)
    add_subdirectory(${folder})
  endif()
endforeach()
