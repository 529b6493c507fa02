cmake_minimum_required(VERSION 3.25)
project(chat_cpp LANGUAGES CXX)

# Inside treadle's own build, the target is there already.
if(NOT TARGET treadle::engine)
  find_package(treadle REQUIRED)
endif()

add_executable(chat_cpp chat.cpp)
target_link_libraries(chat_cpp PRIVATE treadle::engine)
