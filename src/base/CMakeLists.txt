find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

treadle_layer(base
  SOURCES
    log.cpp
    sizes.cpp
  USES fmt::fmt
  PRIVATE spdlog::spdlog Threads::Threads)
