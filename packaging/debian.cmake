# `cpack` makes a .deb of each component. A part that needs a large library is a component, so that nobody else gets it.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The treadle authors" CACHE STRING "The maintainer of the Debian packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tensor runtime and inference engine for transformers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_TREADLE_PACKAGE_NAME treadle)
set(CPACK_DEBIAN_TREADLE_DESCRIPTION "It runs, serves and fine-tunes models from Hugging Face folders and GGUF files.
This package has the command, the libraries for C and C++, and their headers.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(TREADLE_DOWNLOADS)
  set(CPACK_DEBIAN_TREADLE_PACKAGE_DEPENDS ca-certificates)
endif()

set(CPACK_DEBIAN_BLAS_DESCRIPTION "This package has the back end that multiplies matrices with OpenBLAS.")
set(CPACK_DEBIAN_MPI_DESCRIPTION "This package lets the command split a model over the hosts of an MPI job.")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-bin)
foreach(module IN LISTS modules)
  string(TOUPPER ${module} component)
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "treadle (= ${PROJECT_VERSION})")
endforeach()
list(TRANSFORM modules PREPEND treadle- OUTPUT_VARIABLE suggested)
list(JOIN suggested ", " CPACK_DEBIAN_TREADLE_PACKAGE_SUGGESTS)

set(CPACK_COMPONENTS_ALL treadle ${modules})
include(CPack)
