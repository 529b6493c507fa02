treadle_layer(backends FOLDERS . reference USES treadle_compile)

add_subdirectory(cpu)
add_subdirectory(plugin)

if(TREADLE_GPU)
  add_subdirectory(gpu)
  set_property(SOURCE registry.cpp APPEND PROPERTY COMPILE_DEFINITIONS TREADLE_GPU)
endif()
