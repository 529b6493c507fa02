treadle_layer(formats
  SOURCES
    basic_blocks.cpp
    codebooks.cpp
    format.cpp
    grid_blocks.cpp
    group.cpp
    k_blocks.cpp
    scale_search.cpp
    table_blocks.cpp
  USES treadle_base)

# These loops are left to the vectoriser, which g++ holds back at -O2.
target_compile_options(treadle_formats PRIVATE $<$<CONFIG:Release,>:-O3>)
