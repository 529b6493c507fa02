treadle_layer(engine FOLDERS . USES treadle_compile treadle_models treadle_text)
