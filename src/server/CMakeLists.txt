find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# The transport knows nothing of models, so its tests link without the engine.
set(below_routes errors.cpp metrics.cpp)
treadle_layer(http FOLDERS http SOURCES ${below_routes} USES treadle_io PRIVATE Boost::headers OpenSSL::Crypto)
# Asio's fences add nothing to its queue's lock when one thread runs all callbacks, and ThreadSanitizer refuses them.
set_source_files_properties(http/transport.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_ASIO_DISABLE_FENCED_BLOCK)

set(page_files api.js chat.css chat.js icon.svg index.html)
list(TRANSFORM page_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
add_custom_command(OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_files.cpp -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/page "-DFILES=${page_files}"
          -DHEADER=server/page/page.h -DNAMESPACE=treadle::server::page -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${page_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

treadle_sources(routes . completions page)
list(REMOVE_ITEM routes ${below_routes})
treadle_layer(server SOURCES ${routes} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp USES treadle_engine treadle_http)
