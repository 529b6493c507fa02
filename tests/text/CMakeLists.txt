treadle_test(tokenizer
  SOURCES stream_test.cpp tokenizer_folder_test.cpp tokenizer_gguf_test.cpp tokenizer_test.cpp
  USES treadle_text)

add_executable(tokenize_texts tokenize_texts.cpp)
target_link_libraries(tokenize_texts PRIVATE treadle_text)
