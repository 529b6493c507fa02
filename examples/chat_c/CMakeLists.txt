cmake_minimum_required(VERSION 3.25)
project(chat_c LANGUAGES C)

# Inside treadle's own build, the target is there already.
if(NOT TARGET treadle::engine)
  find_package(treadle REQUIRED)
endif()

add_executable(chat_c chat.c)
target_link_libraries(chat_c PRIVATE treadle::engine)
