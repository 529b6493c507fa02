treadle_layer(core
  SOURCES
    apply.cpp
    buffer.cpp
    channel.cpp
    device.cpp
    gradient_call.cpp
    graph.cpp
    host_view.cpp
    layout.cpp
    live_rows.cpp
    node.cpp
    recorder.cpp
    refusal_handler.cpp
    shape.cpp
    tensor.cpp
    timeline.cpp
  USES treadle_base treadle_formats)
