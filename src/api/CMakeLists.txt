treadle_layer(api FOLDERS . PRIVATE treadle_backends treadle_engine treadle_hub)
# This layer only passes arguments on, and -O1 compiles it sooner.
target_compile_options(treadle_api PRIVATE $<$<CONFIG:Release,>:-O1>)
set_source_files_properties(model.cpp PROPERTIES COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
