treadle_layer(compile FOLDERS . USES treadle_autograd)
