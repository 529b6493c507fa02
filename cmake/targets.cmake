# Gives a target of the product its warnings and its floating-point rules.
function(treadle_compile_rules target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  # Contraction would let the compiler round the same formula differently in two places.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${TREADLE_WERROR}>:-Werror>)
endfunction()

# Defines the static library treadle_<layer>. USES is passed on to its users; PRIVATE is not.
function(treadle_layer layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  add_library(treadle_${layer} STATIC ${arg_SOURCES})
  target_link_libraries(treadle_${layer} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  treadle_compile_rules(treadle_${layer})
  treadle_use_precompiled(treadle_${layer} treadle_headers)
endfunction()
