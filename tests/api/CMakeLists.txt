find_package(spdlog REQUIRED)

treadle_test(api
  SOURCES c_test.cpp control_test.cpp embed_test.cpp generate_test.cpp guide_test.cpp host_test.cpp text_test.cpp
  USES treadle_api treadle_io spdlog::spdlog)

add_executable(cancel_download cancel_download.cpp)
target_link_libraries(cancel_download PRIVATE treadle_api)

enable_language(C)
add_executable(guide_sample guide_sample.c)
target_link_libraries(guide_sample PRIVATE treadle::engine)
set_target_properties(guide_sample PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
target_compile_options(guide_sample PRIVATE -Wall -Wextra -Wstrict-prototypes -pedantic-errors)
