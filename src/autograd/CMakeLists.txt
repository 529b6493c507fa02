treadle_layer(autograd FOLDERS . USES treadle_ops)
