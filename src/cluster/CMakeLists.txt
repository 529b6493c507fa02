treadle_layer(cluster
  SOURCES
    assignment.cpp
    crossings.cpp
    launch.cpp
    peers.cpp
    pipeline.cpp
    stage.cpp
  USES treadle_engine)

if(TREADLE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()

# launch.cpp looks for it here, from the program's own place. One folder up, it would be taken for a plug-in.
if(TREADLE_MPI AND MPI_CXX_FOUND)
  add_library(treadle_mpi MODULE mpi_transport.cpp)
  treadle_compile_rules(treadle_mpi)
  target_link_libraries(treadle_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(treadle_mpi PROPERTIES PREFIX "" OUTPUT_NAME transport
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/treadle/mpi)
endif()
