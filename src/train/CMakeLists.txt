treadle_layer(train FOLDERS . USES treadle_engine)

# All the time is spent in the programs that this layer compiles.
target_compile_options(treadle_train PRIVATE $<$<CONFIG:Release>:-O1>)
