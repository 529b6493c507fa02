treadle_layer(models
  SOURCES
    checkpoint.cpp
    config.cpp
    convert.cpp
    convert_metadata.cpp
    decoder.cpp
    family.cpp
    gguf_config.cpp
    gpt2.cpp
    hugging_face_config.cpp
    llama.cpp
    qwen3.cpp
    recipe.cpp
    rope_config.cpp
    weight_list.cpp
    weights.cpp
  USES treadle_io treadle_nn treadle_text)
