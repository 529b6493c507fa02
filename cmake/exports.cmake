# A script that writes the version scripts OUTPUT/tensor.map and OUTPUT/engine.map, for the archives TENSOR and ENGINE.
#
# C_NODE and CXX_NODE get what the folder HEADERS declares. C++ structs grow, so CXX_NODE names the minor version, and
# the loader refuses a program that was built for another. PRIVATE_NODE gets the internals that the two libraries share,
# and names the release, so that it refuses a mixed pair too. tests/package holds the result against clang's
# parser.

cmake_minimum_required(VERSION 3.25)

# Sets `functions`, `types`, and `classes` for the types whose members are declared too. As clang-format lays a header
# out, what stands in a namespace starts in the first column.
function(read_headers)
  set(word "[A-Za-z0-9_]+")
  file(GLOB_RECURSE headers ${HEADERS}/*.h)
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX REPLACE "//[^\n]*|\\[\\[[a-z_]+\\]\\] " "" text "${text}")
    string(REGEX MATCHALL "\n[A-Za-z][^\n;({=]*=*[({]?" starts "\n${text}")
    set(scope "")
    foreach(start IN LISTS starts)
      if(start MATCHES "^\nnamespace ([a-z_:]+)")
        set(scope ${CMAKE_MATCH_1}::)
      elseif(start MATCHES "^\n(class|struct|enum class) (${word})[^{]*({?)")
        list(APPEND types ${scope}${CMAKE_MATCH_2})
        if(CMAKE_MATCH_3)
          list(APPEND classes ${scope}${CMAKE_MATCH_2})
        endif()
      elseif(start MATCHES "[\n *&](operator[^a-z(]+|${word})\\($")
        list(APPEND functions ${scope}${CMAKE_MATCH_1})
      endif()
    endforeach()
  endforeach()
  return(PROPAGATE functions types classes)
endfunction()

# Sets `public` by a demangled name.
function(judge signature)
  set(public NO PARENT_SCOPE)
  if(signature MATCHES "^(vtable|typeinfo|typeinfo name) for (.+)")
    if(CMAKE_MATCH_2 IN_LIST classes)
      set(public YES PARENT_SCOPE)
    endif()
    return()
  endif()
  string(REGEX MATCH "^[^[(]+" name "${signature}")
  string(REGEX REPLACE "::[^:]+$" "" owner "${name}")
  if(NOT name IN_LIST functions AND NOT owner IN_LIST classes)
    return()
  endif()
  # An overload that takes an internal type is internal.
  string(REGEX MATCH "\\(.*" parameters "${signature}")
  string(REGEX MATCHALL "treadle::[a-z_:]*[A-Z][A-Za-z0-9]*" taken "${parameters}")
  list(REMOVE_ITEM taken ${types})
  if(NOT taken)
    set(public YES PARENT_SCOPE)
  endif()
endfunction()

# Sets `result` to the names in nm's `listing` whose letter is among `kinds`, in their order.
function(pick result kinds listing)
  string(REGEX MATCHALL "\n[0-9a-f ]+ [${kinds}] [^\n]+" names "\n${listing}")
  list(TRANSFORM names REPLACE "\n[0-9a-f ]+ [${kinds}] " "")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Sets <library>_public, and its symbols that are _defined, that are _needed, and that are _mergeable data.
function(read_archives library)
  execute_process(COMMAND ${NM} --extern-only --no-sort ${ARGN} OUTPUT_VARIABLE mangled COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${NM} --extern-only --no-sort --demangle ${ARGN} OUTPUT_VARIABLE demangled
                  COMMAND_ERROR_IS_FATAL ANY)
  # Not W, which is an inline function: its callers have their own.
  pick(symbols BDRTV "${mangled}")
  pick(signatures BDRTV "${demangled}")
  set(${library}_public "")
  foreach(symbol signature IN ZIP_LISTS symbols signatures)
    judge("${signature}")
    if(public)
      list(APPEND ${library}_public ${symbol})
    endif()
  endforeach()
  pick(${library}_defined BDRTVWu "${mangled}")
  pick(${library}_needed Uvw "${mangled}")
  pick(${library}_mergeable Vu "${mangled}")
  return(PROPAGATE ${library}_public ${library}_defined ${library}_needed ${library}_mergeable)
endfunction()

# Sets `result` to the symbols that are in both of the lists named.
function(intersect result first second)
  foreach(symbol IN LISTS ${first})
    set(has_${symbol} YES)
  endforeach()
  set(both "")
  foreach(symbol IN LISTS ${second})
    if(has_${symbol})
      list(APPEND both ${symbol})
    endif()
  endforeach()
  set(${result} ${both} PARENT_SCOPE)
endfunction()

function(node_text result)
  list(REMOVE_DUPLICATES ARGN)
  list(SORT ARGN)
  list(JOIN ARGN ";\n  " text)
  if(text)
    set(text "global:\n  ${text};\n")
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The other arguments are the private symbols.
function(write_map library)
  list(REMOVE_ITEM ARGN ${${library}_public})
  set(of_c ${${library}_public})
  set(of_cxx ${${library}_public})
  list(FILTER of_c EXCLUDE REGEX "^_Z")
  list(FILTER of_cxx INCLUDE REGEX "^_Z")
  node_text(of_c ${of_c})
  node_text(of_cxx ${of_cxx})
  node_text(private ${ARGN})
  file(WRITE ${OUTPUT}/${library}.map
       "${C_NODE} {\n${of_c}};\n\n${CXX_NODE} {\n${of_cxx}};\n\n${PRIVATE_NODE} {\n${private}local:\n  *;\n};\n")
endfunction()

read_headers()
read_archives(tensor ${TENSOR})
if(ENGINE)
  read_archives(engine ${ENGINE})
endif()

intersect(borrowed engine_needed tensor_defined)
# Inline variables, and the statics of inline functions, are defined wherever they are used. If both libraries export
# them, the loader makes them one. Tables of virtual functions and names of types (_ZT) hold no state.
intersect(state engine_mergeable tensor_mergeable)
list(FILTER state INCLUDE REGEX "^_Z.*7treadle")
list(FILTER state EXCLUDE REGEX "^_ZT[ISV]")

write_map(tensor ${borrowed} ${state})
write_map(engine ${state})
