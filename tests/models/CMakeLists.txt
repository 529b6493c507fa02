treadle_test(models
  SOURCES embedding_test.cpp experts_test.cpp gguf_test.cpp recurrent_test.cpp refusals_test.cpp
    small_models_test.cpp t5_test.cpp
  USES treadle_backends treadle_engine)

treadle_test(adapters SOURCES adapters_test.cpp USES treadle_autograd treadle_backends treadle_engine)

add_executable(write_adapter write_adapter.cpp)
target_link_libraries(write_adapter PRIVATE treadle_backends treadle_models)

treadle_test(real_models
  SOURCES real_embeddings_test.cpp real_models_test.cpp
  USES treadle_backends treadle_engine treadle_hub)
