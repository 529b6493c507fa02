cmake_minimum_required(VERSION 3.25)
project(treadle_operator_library LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Only a header: a plug-in links nothing of treadle's.
if(NOT TARGET treadle::plugin)
  find_package(treadle REQUIRED)
endif()
find_package(Threads REQUIRED)

add_library(mock_plugin MODULE plugin.cpp mock/device.cpp mock/operators.cpp)
target_link_libraries(mock_plugin PRIVATE treadle::plugin Threads::Threads)
target_compile_features(mock_plugin PRIVATE cxx_std_20)
target_compile_options(mock_plugin PRIVATE -ffp-contract=off)
set_target_properties(mock_plugin PROPERTIES OUTPUT_NAME mock PREFIX "" CXX_VISIBILITY_PRESET hidden)
