treadle_layer(compile
  SOURCES
    dead_nodes.cpp
    fuse.cpp
    fused_ops.cpp
    memory_plan.cpp
    moved_weights.cpp
    overlaps.cpp
    placement.cpp
    plan.cpp
    plan_dump.cpp
    port.cpp
    program.cpp
    replay.cpp
    rewriter.cpp
    soft_cap.cpp
    trace.cpp
  USES treadle_autograd)
