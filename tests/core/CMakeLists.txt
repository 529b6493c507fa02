treadle_test(core
  SOURCES
    key_test.cpp
    tensor_test.cpp
  USES treadle_conformance)
