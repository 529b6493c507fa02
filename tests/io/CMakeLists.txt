treadle_test(io
  SOURCES
    gguf_test.cpp
    gguf_writer_test.cpp
    json_test.cpp
    safetensors_test.cpp
    safetensors_writer_test.cpp
    tensor_file_test.cpp
  USES treadle_io)

# For tests/live/test_gguf.py.
add_executable(gguf_copy gguf_copy.cpp)
target_link_libraries(gguf_copy PRIVATE treadle_io)

# For tests/live/test_safetensors.py.
add_executable(safetensors_copy safetensors_copy.cpp)
target_link_libraries(safetensors_copy PRIVATE treadle_io)
