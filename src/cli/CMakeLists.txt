find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

treadle_sources(sources . load)
add_executable(treadle ${sources})
treadle_compile_rules(treadle)
target_link_libraries(treadle PRIVATE CLI11::CLI11 CURL::libcurl PkgConfig::libedit
  treadle_backends
  treadle_cluster
  treadle_conformance
  treadle_engine
  treadle_hub
  treadle_server
  treadle_train)

if(TARGET treadle_mpi)
  add_dependencies(treadle treadle_mpi)
endif()

# Parsing arguments takes no time to speak of, and optimising CLI11 takes the compiler a lot.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")

if(TREADLE_INSTALL AND (CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING))
  add_executable(write_manual manual/completion.cpp manual/man_page.cpp manual/write_manual.cpp)
  treadle_compile_rules(write_manual)
  target_compile_options(write_manual PRIVATE -O0)
  target_compile_definitions(write_manual PRIVATE TREADLE_VERSION="${PROJECT_VERSION}")
  target_sources(write_manual PRIVATE "$<FILTER:$<TARGET_OBJECTS:treadle>,EXCLUDE,/parser[.]cpp[.]o$>")
  target_link_libraries(write_manual PRIVATE $<TARGET_PROPERTY:treadle,LINK_LIBRARIES>)
endif()
