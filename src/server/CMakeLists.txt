find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# The transport knows nothing of models, so its tests link without the engine.
treadle_layer(http
  SOURCES
    errors.cpp
    http/connection.cpp
    http/exchange.cpp
    http/guards.cpp
    http/message.cpp
    http/router.cpp
    http/server.cpp
    http/transport.cpp
    metrics.cpp
  USES treadle_io
  PRIVATE Boost::headers OpenSSL::Crypto)
# Asio's fences add nothing to its queue's lock when one thread runs all callbacks, and ThreadSanitizer refuses them.
set_source_files_properties(http/transport.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_ASIO_DISABLE_FENCED_BLOCK)

set(page_files api.js chat.css chat.js icon.svg index.html)
list(TRANSFORM page_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
add_custom_command(OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_files.cpp -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/page "-DFILES=${page_files}"
          -DHEADER=server/page/page.h -DNAMESPACE=treadle::server::page -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${page_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

# The routes.
treadle_layer(server
  SOURCES
    completions/answer.cpp
    completions/chat.cpp
    completions/fields.cpp
    completions/llama_completion.cpp
    completions/options.cpp
    completions/prompts.cpp
    completions/routes.cpp
    completions/text.cpp
    embedding_lane.cpp
    embedding_routes.cpp
    generation_lane.cpp
    lane.cpp
    page/page.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
    routes.cpp
    served_model.cpp
    service.cpp
    status_routes.cpp
    token_routes.cpp
  USES treadle_engine treadle_http)
