treadle_test(formats SOURCES elements_test.cpp blocks_test.cpp USES treadle_formats)

# For tests/live/test_formats.py.
add_executable(format_tool format_tool.cpp)
target_link_libraries(format_tool PRIVATE treadle_formats)
target_include_directories(format_tool PRIVATE ${PROJECT_SOURCE_DIR}/tests)
