treadle_layer(models FOLDERS . USES treadle_compile treadle_io treadle_nn treadle_text)
