find_package(GTest REQUIRED)

# Defines the GoogleTest program <name>_test and registers it with CTest.
function(treadle_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gtest GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE TREADLE_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  # Optimising test bodies costs more time in the compiler than it saves in the run.
  target_compile_options(${name}_test PRIVATE -O0 -ffp-contract=off)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
