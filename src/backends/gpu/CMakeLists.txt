set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calls kernels vulkan/kernels)
file(GLOB shared_sources calls/*.h kernels/*.cl vulkan/kernels/*.cl)
add_custom_command(OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp -DROOT=${PROJECT_SOURCE_DIR}/src "-DFILES=${shared_sources}"
          -DHEADER=backends/gpu/embedded.h -DNAMESPACE=treadle::gpu -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${shared_sources} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

treadle_layer(kernel_source SOURCES embedded.cpp source.cpp USES treadle_formats)

treadle_sources(sources . cuda cuda_like hip opencl pools steps)
list(REMOVE_ITEM sources source.cpp)
treadle_layer(gpu SOURCES ${sources} USES treadle_compile treadle_kernel_source)
add_subdirectory(vulkan)
target_link_libraries(treadle_backends PUBLIC treadle_gpu)
