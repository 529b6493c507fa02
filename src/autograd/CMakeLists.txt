treadle_layer(autograd
  SOURCES
    adjoints.cpp
    tape.cpp
  USES treadle_ops)
