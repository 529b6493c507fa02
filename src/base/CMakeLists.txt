find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

treadle_layer(base FOLDERS . USES fmt::fmt PRIVATE spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
