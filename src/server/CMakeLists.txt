find_package(Boost 1.81 REQUIRED CONFIG)

# The transport knows nothing of models, so its tests link without the engine.
treadle_layer(http
  SOURCES
    errors.cpp
    metrics.cpp
  USES treadle_io
  PRIVATE Boost::headers)

# The routes.
# treadle_layer(server SOURCES ... USES treadle_engine treadle_http)
