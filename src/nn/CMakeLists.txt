treadle_layer(nn
  SOURCES
    attention.cpp
    batch.cpp
    experts.cpp
    layers.cpp
    optimizers.cpp
    parameters.cpp
  USES treadle_ops)
