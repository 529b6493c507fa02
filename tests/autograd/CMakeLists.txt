treadle_test(autograd SOURCES tape_test.cpp USES treadle_conformance)
