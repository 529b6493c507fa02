add_executable(train_transformer train_transformer.cpp)
target_link_libraries(train_transformer PRIVATE treadle_io treadle_nn treadle_backends)
treadle_compile_rules(train_transformer)

add_subdirectory(operator_library)
treadle_compile_rules(mock_plugin)

# Each of these is a project of its own too.
foreach(example IN ITEMS ask_folder chat_c chat_cpp)
  add_subdirectory(${example})
  target_compile_options(${example} PRIVATE -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                                            $<$<BOOL:${TREADLE_WERROR}>:-Werror> $<$<CONFIG:Release>:-O1>)
endforeach()
