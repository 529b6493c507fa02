treadle_test(http SOURCES errors_test.cpp exchange_test.cpp guards_test.cpp metrics_test.cpp USES treadle_http)
treadle_test(service SOURCES service_test.cpp USES treadle_server treadle_watched_heap)

# The tests of the transport drive this.
add_executable(toy_server toy_server.cpp)
target_link_libraries(toy_server PRIVATE treadle_http)
target_compile_options(toy_server PRIVATE ${test_options})
