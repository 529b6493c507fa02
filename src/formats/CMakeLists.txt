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
