treadle_layer(nn
  SOURCES
    attention.cpp
    batch.cpp
    layers.cpp
    optimizers.cpp
    parameters.cpp
  USES treadle_ops)
