# fuzzer.cpp is compiled in every build, so that it is linted and cannot rot.
add_library(treadle_fuzz_targets STATIC files.cpp fuzzer.cpp requests.cpp targets.cpp text.cpp)
target_link_libraries(treadle_fuzz_targets PUBLIC treadle_api treadle_server treadle_train treadle_test_support)

add_executable(replay_inputs replay.cpp)
target_link_libraries(replay_inputs PRIVATE treadle_fuzz_targets)

if(TREADLE_FUZZ)
  add_executable(fuzz fuzzer.cpp)
  target_link_libraries(fuzz PRIVATE treadle_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  # Only code that reads outside input guides the search.
  foreach(layer IN ITEMS io text models engine api train http server)
    target_compile_options(treadle_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  # The kernels are slow to compile with the checks of undefined behaviour, which they get in the `asan` preset.
  foreach(isa IN ITEMS generic avx2 neon)
    if(TARGET treadle_kernels_${isa})
      target_compile_options(treadle_kernels_${isa} PRIVATE -O1 -fno-sanitize=undefined)
    endif()
  endforeach()
else()
  target_compile_options(treadle_fuzz_targets PRIVATE ${test_options})
endif()
