find_package(nlohmann_json REQUIRED)

treadle_layer(io
  SOURCES
    file_kind.cpp
    gguf.cpp
    gguf_format.cpp
    gguf_metadata.cpp
    gguf_writer.cpp
    json.cpp
    json_value.cpp
    mapped_tensor.cpp
    safetensors.cpp
    safetensors_writer.cpp
    tensor_file.cpp
  USES treadle_backends nlohmann_json::nlohmann_json)
