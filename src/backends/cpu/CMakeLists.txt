option(TREADLE_AVX512 "Compile the AVX-512 kernels" ON)
option(TREADLE_GENERIC16 "With the tests, compile the generic kernels for 16 lanes too" ON)
option(TREADLE_EMULATE_AVX512 "Compile the AVX-512 kernels for AVX2 through SIMDe, to test them" OFF)

treadle_sources(drivers . attention)
target_sources(treadle_backends PRIVATE ${drivers})
treadle_sources(kernels kernels)

# Compiles the inner loops for one instruction set, over the vector layer kernels/simd_<layer>.h.
function(treadle_kernels isa layer lanes)
  set(target treadle_kernels_${isa})
  add_library(${target} OBJECT ${kernels})
  treadle_compile_rules(${target})
  target_compile_definitions(${target} PRIVATE
    TREADLE_ISA=${isa} TREADLE_LANES=${lanes} TREADLE_SIMD_HEADER="backends/cpu/kernels/simd_${layer}.h")
  # No vector is passed across this boundary, so its calling convention does not matter.
  target_compile_options(${target} PRIVATE -O2 -Wno-psabi ${ARGN})
  target_sources(treadle_backends PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

treadle_kernels(generic generic 4)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mtune=znver3)
  treadle_kernels(avx2 avx2 8 ${avx2_flags})
  if(TREADLE_EMULATE_AVX512)
    treadle_kernels(avx512 avx512 16 ${avx2_flags} -O1 -DTREADLE_UNTUNED -DTREADLE_EMULATE_AVX512)
    set_property(SOURCE dispatch.cpp TARGET_DIRECTORY treadle_backends APPEND PROPERTY COMPILE_DEFINITIONS TREADLE_EMULATE_AVX512)
  elseif(TREADLE_AVX512)
    treadle_kernels(avx512 avx512 16 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mtune=icelake-server)
    set_property(SOURCE dispatch.cpp TARGET_DIRECTORY treadle_backends APPEND PROPERTY COMPILE_DEFINITIONS TREADLE_AVX512)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  treadle_kernels(neon neon 4 -march=armv8.2-a+dotprod)
endif()

if(TREADLE_BUILD_TESTS AND TREADLE_GENERIC16)
  treadle_kernels(generic16 generic 16 -O1 -DTREADLE_UNTUNED)
  set_property(SOURCE dispatch.cpp TARGET_DIRECTORY treadle_backends APPEND PROPERTY COMPILE_DEFINITIONS TREADLE_GENERIC16)
endif()
