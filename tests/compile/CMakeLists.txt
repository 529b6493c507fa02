treadle_test(compile
  SOURCES
    fusion_test.cpp
    long_graphs_test.cpp
    memory_plan_test.cpp
    overlaps_test.cpp
    placement_test.cpp
    plan_cache_test.cpp
    program_test.cpp
    random_graph.cpp
    random_graphs_test.cpp
    several_devices_test.cpp
  USES treadle_conformance)

if(TREADLE_GPU)
  treadle_test(peer_copies SOURCES peer_copies_test.cpp USES treadle_strict_driver)
endif()
