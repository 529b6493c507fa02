treadle_layer(core FOLDERS . USES treadle_base treadle_formats)
