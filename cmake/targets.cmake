# Gives a target of the product its warnings and its floating-point rules.
function(treadle_compile_rules target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  # Contraction would let the compiler round the same formula differently in two places.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${TREADLE_WERROR}>:-Werror>)
endfunction()

# Sets `list` to the .cpp files that lie directly in the folders named after it.
function(treadle_sources list)
  # A new file changes its folder. CONFIGURE_DEPENDS would leave every build with something to do.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  list(TRANSFORM ARGN APPEND "/[a-z]*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${list} ${files} PARENT_SCOPE)
endfunction()

# Defines the static library treadle_<layer>, of SOURCES and of all that is in FOLDERS. USES is passed on to its users;
# PRIVATE is not.
function(treadle_layer layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;SOURCES;USES;PRIVATE")
  set(found "")
  if(arg_FOLDERS)
    treadle_sources(found ${arg_FOLDERS})
  endif()
  add_library(treadle_${layer} STATIC ${found} ${arg_SOURCES})
  target_link_libraries(treadle_${layer} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  treadle_compile_rules(treadle_${layer})
  treadle_use_precompiled(treadle_${layer} treadle_headers)
endfunction()
