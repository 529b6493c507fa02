# tests/cli/test_hub.py drives this against a mock hub.
add_executable(resolve_model resolve_model.cpp)
target_link_libraries(resolve_model PRIVATE treadle_hub)
