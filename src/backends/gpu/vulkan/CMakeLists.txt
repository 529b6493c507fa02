find_program(TREADLE_GLSLC glslc)
find_path(TREADLE_VULKAN_HEADERS vulkan/vulkan_core.h)
if(NOT (TREADLE_VULKAN AND TREADLE_GLSLC AND TREADLE_VULKAN_HEADERS) OR CMAKE_CROSSCOMPILING)
  target_sources(treadle_gpu PRIVATE absent.cpp)
  return()
endif()

add_executable(write_shaders glsl.cpp write_shaders.cpp)
target_link_libraries(write_shaders PRIVATE treadle_kernel_source)
treadle_compile_rules(write_shaders)
treadle_use_precompiled(write_shaders treadle_headers)
set_target_properties(write_shaders PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(folder ${CMAKE_CURRENT_BINARY_DIR}/shaders)
add_custom_command(OUTPUT ${folder}/shaders.cpp
  COMMAND ${CMAKE_COMMAND} -DWRITER=$<TARGET_FILE:write_shaders> -DGLSLC=${TREADLE_GLSLC} -DFOLDER=${folder}
          -P ${PROJECT_SOURCE_DIR}/cmake/shaders.cmake
  DEPENDS write_shaders ${PROJECT_SOURCE_DIR}/cmake/shaders.cmake
  COMMENT "Compiling the Vulkan shaders"
  VERBATIM)

treadle_layer(vulkan
  SOURCES
    api.cpp
    chip.cpp
    commands.cpp
    exact_floats.cpp
    logical_device.cpp
    pipelines.cpp
    queue.cpp
    ${folder}/shaders.cpp
    vulkan_driver.cpp
  USES treadle_kernel_source)
target_include_directories(treadle_vulkan SYSTEM PRIVATE ${TREADLE_VULKAN_HEADERS})
target_link_libraries(treadle_gpu PUBLIC treadle_vulkan)
foreach(target IN ITEMS write_shaders treadle_vulkan)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release,>:-O1>)
endforeach()
