treadle_test(attention SOURCES attention_test.cpp USES treadle_test_oracle)
treadle_test(ops
  SOURCES
    copy_test.cpp
    errors_test.cpp
    view_test.cpp
  USES treadle_test_oracle)

treadle_test(elementwise SOURCES accuracy_test.cpp create_test.cpp elementwise_test.cpp soft_cap_test.cpp USES treadle_test_oracle)
treadle_test(recurrent SOURCES recurrent_test.cpp slot_recurrence_test.cpp USES treadle_test_oracle)
treadle_test(reduce SOURCES norm_test.cpp reduce_test.cpp USES treadle_test_oracle)
treadle_test(image SOURCES image_test.cpp USES treadle_test_oracle)
treadle_test(product SOURCES product_test.cpp USES treadle_test_oracle)
treadle_test(move SOURCES index_test.cpp rearrange_test.cpp USES treadle_test_oracle)
treadle_test(names SOURCES brotensor_names_test.cpp ggml_names_test.cpp USES treadle_nn treadle_test_oracle)
treadle_test(position SOURCES position_test.cpp USES treadle_test_oracle)
