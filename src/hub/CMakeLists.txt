find_package(CURL 7.84 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

treadle_layer(hub
  SOURCES
    cache.cpp
    checksum.cpp
    http.cpp
    hub.cpp
    remote.cpp
    settings.cpp
  USES treadle_base
  PRIVATE treadle_io CURL::libcurl OpenSSL::Crypto)
