find_package(nlohmann_json REQUIRED)

treadle_layer(io
  SOURCES
    file_kind.cpp
    gguf.cpp
    gguf_format.cpp
    gguf_metadata.cpp
    gguf_writer.cpp
    json.cpp
    safetensors.cpp
    tensor_file.cpp
  USES treadle_formats $<TARGET_NAME_IF_EXISTS:treadle_backends> nlohmann_json::nlohmann_json)
