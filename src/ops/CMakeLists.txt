treadle_layer(ops
  SOURCES
    activation.cpp
    binary.cpp
    copy.cpp
    linear.cpp
    lines.cpp
    norm.cpp
    paged_attention.cpp
    peak.cpp
    reduce.cpp
    rope.cpp
    row_scaled.cpp
    take_rows.cpp
    transfer.cpp
    view.cpp
  USES treadle_core)
