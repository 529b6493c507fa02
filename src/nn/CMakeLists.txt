treadle_layer(nn
  SOURCES
    attention.cpp
    batch.cpp
    cached_batch.cpp
    experts.cpp
    layers.cpp
    optimizers.cpp
    packed_batch.cpp
    parameters.cpp
    recurrent.cpp
    relative_buckets.cpp
  USES treadle_ops)
