treadle_layer(backends
  SOURCES
    reference/reference_device.cpp
    registry.cpp
  USES treadle_compile)

add_subdirectory(cpu)
add_subdirectory(gpu)
