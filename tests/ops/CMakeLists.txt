treadle_test(ops
  SOURCES
    copy_test.cpp
    errors_test.cpp
    view_test.cpp
  USES treadle_test_oracle)
