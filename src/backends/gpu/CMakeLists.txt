# A new file changes its folder. CONFIGURE_DEPENDS would leave every build with something to do.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calls kernels vulkan/kernels)
file(GLOB shared_sources calls/*.h kernels/*.cl vulkan/kernels/*.cl)
add_custom_command(OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp -DROOT=${PROJECT_SOURCE_DIR}/src "-DFILES=${shared_sources}"
          -DHEADER=backends/gpu/embedded.h -DNAMESPACE=treadle::gpu -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${shared_sources} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

treadle_layer(kernel_source SOURCES embedded.cpp source.cpp USES treadle_formats)

treadle_layer(gpu
  SOURCES
    channel.cpp
    cuda/api.cpp
    cuda/cublas.cpp
    cuda/cuda_driver.cpp
    cuda/virtual_memory.cpp
    cuda_like/api.cpp
    cuda_like/compiler.cpp
    cuda_like/stream_driver.cpp
    functions.cpp
    gemm.cpp
    gpu_device.cpp
    gpu_kernel.cpp
    hip/api.cpp
    hip/hip_driver.cpp
    kernel_cache.cpp
    launch_queue.cpp
    opencl/api.cpp
    opencl/command_buffer.cpp
    opencl/module.cpp
    opencl/opencl_driver.cpp
    pool.cpp
    pools/best_fit.cpp
    pools/growing.cpp
    pools/slots.cpp
    recipe.cpp
    recording.cpp
    runtime.cpp
    settings.cpp
    steps.cpp
    steps/attention.cpp
    steps/convolution.cpp
    steps/copy.cpp
    steps/create.cpp
    steps/elementwise.cpp
    steps/image.cpp
    steps/indexed.cpp
    steps/linear.cpp
    steps/matmul.cpp
    steps/norm.cpp
    steps/paged_attention.cpp
    steps/peak.cpp
    steps/products.cpp
    steps/recurrent.cpp
    steps/reduce.cpp
    steps/rope.cpp
    steps/slot_recurrence.cpp
    steps/softmax.cpp
    steps/state_scan.cpp
    steps/weight.cpp
    views.cpp
  USES treadle_compile treadle_kernel_source)
add_subdirectory(vulkan)
target_link_libraries(treadle_backends PUBLIC treadle_gpu)
