treadle_test(tokenizer
  SOURCES encoder_input_test.cpp stream_test.cpp tokenizer_errors_test.cpp tokenizer_folder_test.cpp
    tokenizer_gguf_test.cpp tokenizer_test.cpp
  USES treadle_text)

add_executable(tokenize_texts tokenize_texts.cpp)
target_link_libraries(tokenize_texts PRIVATE treadle_text)

treadle_test(template
  SOURCES chat_template_test.cpp template_errors_test.cpp template_limits_test.cpp template_marks_test.cpp
    template_oracle_test.cpp
  USES treadle_text)

add_executable(render_templates render_templates.cpp)
target_link_libraries(render_templates PRIVATE treadle_text)
target_include_directories(render_templates PRIVATE ${PROJECT_SOURCE_DIR}/tests)

treadle_test(grammar SOURCES constraint_test.cpp grammar_errors_test.cpp json_schema_test.cpp USES treadle_text)

add_executable(walk_schemas walk_schemas.cpp)
target_link_libraries(walk_schemas PRIVATE treadle_text)
target_include_directories(walk_schemas PRIVATE ${PROJECT_SOURCE_DIR}/tests)

treadle_test(reply SOURCES reply_grammar_test.cpp reply_parser_test.cpp reply_round_trip_test.cpp USES treadle_text)
