# Defines treadle::tensor, treadle::engine and treadle::plugin. They may also be asked for as components.

include(${CMAKE_CURRENT_LIST_DIR}/treadle-targets.cmake)

foreach(treadle_component IN LISTS treadle_FIND_COMPONENTS)
  if(TARGET treadle::${treadle_component})
    set(treadle_${treadle_component}_FOUND TRUE)
  elseif(treadle_FIND_REQUIRED_${treadle_component})
    set(treadle_FOUND FALSE)
    set(treadle_NOT_FOUND_MESSAGE "treadle has no component ${treadle_component}, only tensor, engine and plugin")
  endif()
endforeach()
