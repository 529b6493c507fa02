treadle_test(autograd SOURCES recompute_test.cpp tape_test.cpp USES treadle_conformance)
