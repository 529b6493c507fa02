treadle_layer(compile
  SOURCES
    dead_nodes.cpp
    fuse.cpp
    fused_ops.cpp
    memory_plan.cpp
    overlaps.cpp
    plan.cpp
    program.cpp
    replay.cpp
    rewriter.cpp
    soft_cap.cpp
    trace.cpp
  USES treadle_autograd)
