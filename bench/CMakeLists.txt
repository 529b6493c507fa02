find_package(Threads REQUIRED)

add_executable(ceilings EXCLUDE_FROM_ALL ceilings.cpp)
target_link_libraries(ceilings PRIVATE Threads::Threads)
target_compile_options(ceilings PRIVATE -O2 $<IF:$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>,-mcpu,-march>=native)
treadle_compile_rules(ceilings)
