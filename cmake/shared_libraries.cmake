# treadle::tensor, treadle::engine and treadle::plugin: all that another project may link.
#
# The shared libraries are linked from the layers' static archives, so nothing is compiled twice. Version scripts, which
# exports.cmake writes, hide their internals.

# Sets `result` to these targets and all the static libraries of this project that they link.
function(treadle_archives_under result)
  set(found "")
  set(waiting ${ARGN})
  while(waiting)
    list(POP_FRONT waiting target)
    if(target MATCHES "^treadle_" AND TARGET ${target} AND NOT target IN_LIST found)
      get_target_property(type ${target} TYPE)
      if(type STREQUAL "STATIC_LIBRARY")
        list(APPEND found ${target})
        get_property(used TARGET ${target} PROPERTY LINK_LIBRARIES)
        list(APPEND waiting ${used})
      endif()
    endif()
  endwhile()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(treadle_archive_files result)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Gives treadle_public_<name> its name as treadle::<name>, and the public headers.
function(treadle_publish name)
  add_library(treadle::${name} ALIAS treadle_public_${name})
  set_target_properties(treadle_public_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(treadle_public_${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# Defines treadle::<name> as lib<file_name>, with all that is in ARCHIVES.
function(treadle_shared_library name file_name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ARCHIVES;USES")
  set(target treadle_public_${name})
  set(version_script ${PROJECT_BINARY_DIR}/exports/${name}.map)
  add_library(${target} SHARED ${version_script})
  treadle_publish(${name})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LINKER_LANGUAGE CXX
    LINK_DEPENDS ${version_script})
  if(NOT TREADLE_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  # A project in C has no C++ compiler to ask this of.
  target_compile_features(${target} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)

  treadle_archive_files(files ${arg_ARCHIVES})
  # The pool's threads outlive a dlclose(), so the code must too.
  target_link_options(${target} PRIVATE -Wl,--version-script=${version_script} -Wl,--as-needed -Wl,-z,nodelete
                                        -Wl,--whole-archive ${files} -Wl,--no-whole-archive)
  # Linking the archives again brings their outside libraries. USES comes first, so that none of it is copied.
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_ARCHIVES})
endfunction()

add_library(treadle_public_plugin INTERFACE)
treadle_publish(plugin)

# treadle.h includes files.h, whose functions are in io.
treadle_archives_under(tensor_archives treadle_backends treadle_nn treadle_io)
treadle_shared_library(tensor treadle ARCHIVES ${tensor_archives})

treadle_archives_under(engine_archives treadle_api)
list(REMOVE_ITEM engine_archives ${tensor_archives})
if(engine_archives)
  treadle_shared_library(engine treadle-engine ARCHIVES ${engine_archives} USES treadle_public_tensor)
  set_property(TARGET treadle_public_engine APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endif()

treadle_archive_files(tensor_files ${tensor_archives})
treadle_archive_files(engine_files ${engine_archives})
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/exports/tensor.map ${PROJECT_BINARY_DIR}/exports/engine.map
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/exports -DHEADERS=${PROJECT_SOURCE_DIR}/include/treadle
          "-DTENSOR=${tensor_files}" "-DENGINE=${engine_files}" -DNM=${CMAKE_NM}
          -DC_NODE=TREADLE_${PROJECT_VERSION_MAJOR} -DCXX_NODE=TREADLE_CXX_${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
          -DPRIVATE_NODE=TREADLE_PRIVATE_${PROJECT_VERSION}
          -P ${CMAKE_CURRENT_LIST_DIR}/exports.cmake
  DEPENDS ${tensor_archives} ${engine_archives} ${CMAKE_CURRENT_LIST_DIR}/exports.cmake
  COMMENT "Listing the symbols to export"
  VERBATIM)
