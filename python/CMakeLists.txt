# The Python package, put together in treadle/ of this folder's build. pyproject.toml makes wheels of it.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT nanobind_folder)
  message(FATAL_ERROR "TREADLE_PYTHON needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()
# The folder of an isolated build of pip's is gone by the next.
set(nanobind_DIR ${nanobind_folder} CACHE PATH "" FORCE)
find_package(nanobind 3.1 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/treadle)
file(MAKE_DIRECTORY ${package})

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/treadle/*.h)
add_custom_command(
  OUTPUT ops.cpp ${package}/_records.py
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts
    ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate_ops.py
    ${PROJECT_SOURCE_DIR}/include ops.cpp ${package}/_records.py
  DEPENDS generate_ops.py declarations.py ${PROJECT_SOURCE_DIR}/scripts/generated_docs/headers.py ${headers})

nanobind_add_module(treadle_native NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN treadle
  native/dlpack.cpp
  native/interpreter.cpp
  native/model.cpp
  native/module.cpp
  native/operators.cpp
  native/tensor.cpp
  native/training.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/ops.cpp)
treadle_compile_rules(treadle_native)
target_include_directories(treadle_native PRIVATE native)
target_link_libraries(treadle_native PRIVATE treadle_api treadle_autograd treadle_nn)
target_link_options(treadle_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(treadle_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(target IN ITEMS treadle_native nanobind-static)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/treadle treadle/*.py)
foreach(module IN LISTS modules)
  configure_file(treadle/${module} ${package}/${module} COPYONLY)
endforeach()

# The stubs are read off the module itself.
nanobind_add_stub(treadle_python
  MODULE treadle._native
  OUTPUT ${package}/_native.pyi
  MARKER_FILE ${package}/py.typed
  INCLUDE_PRIVATE
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS treadle_native ${package}/_records.py)

if(SKBUILD)
  list(APPEND modules _records.py _native.pyi py.typed)
  list(TRANSFORM modules PREPEND ${package}/)
  install(FILES ${modules} DESTINATION treadle COMPONENT python)
  install(TARGETS treadle_native LIBRARY DESTINATION treadle COMPONENT python)
endif()
