find_package(nlohmann_json REQUIRED)

treadle_layer(io FOLDERS . USES treadle_backends nlohmann_json::nlohmann_json)
