treadle_layer(hub
  SOURCES
    cache.cpp
    hub.cpp hub_name.cpp
    settings.cpp
  USES treadle_base
  PRIVATE treadle_io)
set_source_files_properties(hub.cpp PROPERTIES COMPILE_DEFINITIONS TREADLE_DOWNLOADS=$<BOOL:${TREADLE_DOWNLOADS}>)

if(TREADLE_DOWNLOADS)
  find_package(CURL 7.84 REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  target_sources(treadle_hub PRIVATE checksum.cpp http.cpp partial_blob.cpp remote.cpp)
  target_link_libraries(treadle_hub PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()
