cmake_minimum_required(VERSION 3.25)
project(ask_folder LANGUAGES CXX)

# Inside treadle's own build, the target is there already.
if(NOT TARGET treadle::engine)
  find_package(treadle REQUIRED)
endif()

add_executable(ask_folder ask_folder.cpp)
target_link_libraries(ask_folder PRIVATE treadle::engine)
