find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(openblas QUIET IMPORTED_TARGET openblas)
endif()
if(NOT openblas_FOUND)
  message(STATUS "The BLAS plug-in is left out, as OpenBLAS is missing")
  return()
endif()

enable_language(C)
add_library(treadle_blas MODULE blas.c)
target_link_libraries(treadle_blas PRIVATE treadle::plugin PkgConfig::openblas)
target_compile_features(treadle_blas PRIVATE c_std_11)
target_compile_options(treadle_blas PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${TREADLE_WERROR}>:-Werror>)
# The program in bin/ finds it there, as it does once both are installed.
set_target_properties(treadle_blas PROPERTIES OUTPUT_NAME blas PREFIX "" C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/treadle)

if(TARGET treadle)
  add_dependencies(treadle treadle_blas)
endif()
