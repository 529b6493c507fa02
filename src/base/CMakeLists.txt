find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

treadle_layer(base
  SOURCES
    child_process.cpp
    file_descriptor.cpp
    file_lock.cpp
    files.cpp
    input_file.cpp
    log.cpp
    machine.cpp
    page_pool.cpp
    pages.cpp
    mapped_file.cpp
    output_file.cpp
    progress_bar.cpp
    shared_library.cpp
    sizes.cpp
    text_encoding.cpp
    text_lines.cpp
    thread_pool.cpp
  USES fmt::fmt
  PRIVATE spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
