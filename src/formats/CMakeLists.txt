treadle_layer(formats FOLDERS . USES treadle_base)

# These loops are left to the vectoriser, which g++ holds back at -O2.
target_compile_options(treadle_formats PRIVATE $<$<CONFIG:Release,>:-O3>)
