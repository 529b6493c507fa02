treadle_test(files SOURCES files_test.cpp output_file_test.cpp page_pool_test.cpp progress_bar_test.cpp
                           resource_cap_test.cpp text_lines_test.cpp USES treadle_base)
treadle_test(machine SOURCES machine_test.cpp thread_pool_test.cpp USES treadle_base)
