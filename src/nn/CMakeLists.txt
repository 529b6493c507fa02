treadle_layer(nn
  SOURCES
    attention.cpp
    batch.cpp
    layers.cpp
  USES treadle_ops)
