treadle_layer(autograd
  SOURCES
    adjoints.cpp
    recompute.cpp
    tape.cpp
  USES treadle_ops)
