treadle_sources(sources .)
if(NOT TREADLE_GPU)
  list(APPEND sources ../gpu/pool.cpp ../gpu/pools/best_fit.cpp ../gpu/pools/growing.cpp ../gpu/pools/slots.cpp ../gpu/settings.cpp)
endif()
target_sources(treadle_backends PRIVATE ${sources})

# As for the other code in which little time is spent.
set_property(SOURCE ${sources} TARGET_DIRECTORY treadle_backends APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
