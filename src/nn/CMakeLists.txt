treadle_layer(nn FOLDERS . USES treadle_ops)
