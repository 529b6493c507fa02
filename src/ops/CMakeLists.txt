treadle_layer(ops FOLDERS . USES treadle_core)
