treadle_test(nn SOURCES experts_test.cpp layers_test.cpp optimizers_test.cpp USES treadle_nn treadle_test_oracle)
