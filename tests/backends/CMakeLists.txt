treadle_test(backends
  SOURCES
    devices_test.cpp
    reference_test.cpp
    same_bits_test.cpp
  USES treadle_conformance)
