treadle_layer(conformance FOLDERS . cases nodes strict USES treadle_backends)
