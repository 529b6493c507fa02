# shellcheck shell=bash disable=SC2154
# The checks of scripts/check-all, which sets $sample. Each runs from the root, in a shell of its own.

check_format() {
  use_python_packages lint
  cpp_files | xargs clang-format --dry-run --Werror
}

check_python() {
  use_python_packages lint
  python_files | xargs ruff format --check
  python_files | xargs ruff check
  python_files | grep -E '^(scripts|bench|tests/oracles)/' | grep -vx bench/tokenizers |
    xargs mypy --scripts-are-modules
  # As a module, this script would hide the package of the same name.
  MYPYPATH=bench:tests/oracles mypy bench/tokenizers
  # The package itself needs its stubs, so the module check takes it.
  MYPYPATH=scripts mypy python/*.py
}

check_shell() {
  require_packages shellcheck
  files_in_language sh bash | xargs shellcheck --external-sources
}

check_layers() {
  require_packages python3
  python3 scripts/checks/layering.py .
}

check_tidy() {
  use_lint_tools
  configure lint -DTREADLE_PYTHON=ON -DPython_EXECUTABLE="$(command -v python3)"
  python3 scripts/checks/tidy.py build-lint --cache "$cache/tidy"
  if ! $sample && [[ $(uname -m) == x86_64 ]]; then
    require_packages g++-aarch64-linux-gnu
    configure aarch64 -B build-lint/aarch64 -DTREADLE_PRECOMPILE=OFF
    python3 scripts/checks/tidy.py build-lint/aarch64 --cache "$cache/tidy" --only kernels_neon
  fi
}

check_tests() { scripts/test; }

check_docs() {
  require_packages python3
  build_for_tests release treadle
  scripts/generate-docs --check --treadle build/bin/treadle
}

check_symbols() {
  build_for_tests release run_harness
  python3 scripts/checks/kernel_symbols.py build
}

check_harness() {
  build_for_tests release run_harness
  if $sample; then
    # The tests have run the test mode on each instruction set.
    build/bin/run_harness --grad best 2 3
    return
  fi
  harness release generic 1
  harness release generic16 1
  if cpu_has avx2; then harness release avx2 1; fi
  if cpu_has avx512_vnni; then harness release avx512 1; fi
  if cpu_has asimddp; then harness release neon 1; fi
  build/bin/run_harness --grad best
}

check_opencl() {
  build_for_tests release run_harness
  harness release opencl:0 20
  $sample || TREADLE_GPU_LANES=64 harness release opencl:0 1
  $sample || build/bin/run_harness --grad opencl:0
  $sample || { build_for_tests release names_test && TREADLE_TEST_DEVICE=opencl:0 build/bin/names_test --gtest_filter='Ggml*'; }
}

# validated COMMAND... Runs it on lavapipe, and fails if the Khronos validation layer was absent or had anything to say.
validated() {
  local settings=$root/build/vk_layer_settings.txt log=$root/build/validation.log
  printf 'khronos_validation.%s\n' "log_filename = $log" 'debug_action = VK_DBG_LAYER_ACTION_LOG_MSG' \
    'report_flags = error,warn,perf,info' 'enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT' >"$settings"
  rm -f "$log"
  VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation \
    VK_LAYER_SETTINGS_PATH=$settings "$@"
  grep -q 'Current Enables: .*SYNCHRONIZATION_VALIDATION' "$log" || die "the validation layer did not run"
  ! grep -E 'Validation (Error|Warning|Performance)' "$log" || die "the validation layer found faults"
}

check_vulkan() {
  require_packages vulkan-validationlayers
  build_for_tests release treadle run_harness vulkan_test engine_vulkan_test
  validated build/bin/vulkan_test --gtest_brief=1
  validated build/bin/engine_vulkan_test --gtest_brief=1
  validated harness release vulkan:0 40
  if $sample; then return; fi
  # Subgroups of 4 lanes, and then none.
  LP_NATIVE_VECTOR_WIDTH=128 validated build/bin/run_harness vulkan:0 2 12
  TREADLE_GPU_SUBGROUPS=off TREADLE_GPU_BYTE_DOTS=off validated build/bin/run_harness vulkan:0 2 12
  # Each program that opens Vulkan starts the layer's log afresh.
  for model in decoder encoder; do
    TREADLE_TEST_DEVICE=vulkan:0 validated pytest-3 -q tests/live/test_device_models.py -k $model
  done
}

check_gpu_compile() {
  local cuda step=1
  if $sample; then step=31; fi
  require_packages python3 libamdhip64-dev opencl-c-headers
  use_cuda
  python3 scripts/checks/declarations.py . "$cuda/include"
  build_for_tests release compile_kernels compilers_test
  build/bin/compilers_test --gtest_brief=1
  build/bin/compile_kernels "$cache/kernels" $step
}

# on_oclgrind BUILD_OPTIONS ARGUMENT... Runs kernel_cases, and fails at an overrun or a race.
on_oclgrind() {
  local log=$root/build/oclgrind.log cases=$root/build/oclgrind-cases.txt
  rm -f "$log"
  # The oclgrind command only preloads its library, which a driver that is loaded at run time does not see.
  OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 \
    OCLGRIND_BUILD_OPTIONS=$1 OCLGRIND_MAX_ERRORS=20 OCLGRIND_LOG=$log build/bin/kernel_cases "${@:2}" | tee "$cases"
  grep -q Oclgrind "$cases" || die "the cases did not run on oclgrind"
  [[ ! -s $log ]] || die "oclgrind found faults: $(cat "$log")"
}

check_oclgrind() {
  require_packages oclgrind ocl-icd-libopencl1
  build_for_tests release kernel_cases
  # Optimising leaves intrinsics of LLVM in some kernels that oclgrind 21.10 does not know.
  local plain='-Dalways_inline=noinline -cl-opt-disable'
  if $sample; then
    on_oclgrind "$plain" copy_elements norm_rows softmax_rows matmul
    return
  fi
  # Unoptimised, these would take hours.
  local products=(multiply_vectors multiply_tiles finish_tile_parts)
  on_oclgrind '' --inlined "${products[@]}"
  on_oclgrind "$plain" --all-but "${products[@]}"
}

check_old_cpu() {
  on_x86
  require_packages qemu-user
  build_for_tests release treadle run_harness
  # The drivers of this machine are not ours to test.
  OCL_ICD_VENDORS=/nonexistent VK_ICD_FILENAMES=/nonexistent qemu-x86_64 -cpu Nehalem build/bin/treadle devices
  harness release best 10 qemu-x86_64 -cpu Nehalem
}

check_simde() {
  on_x86
  if $sample && cpu_has avx512_vnni; then skip "this CPU runs the AVX-512 kernels itself"; fi
  require_packages libsimde-dev
  build_for_tests simde run_harness
  harness simde avx512 1
  $sample || same_bits simde avx512
}

check_neon() {
  on_x86
  require_packages g++-aarch64-linux-gnu qemu-user
  build_for_tests aarch64 run_harness
  python3 scripts/checks/kernel_symbols.py build-aarch64
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  harness aarch64 neon 6 qemu-aarch64 -cpu neoverse-n1
  # This CPU has no dot product, so the best for it is generic.
  harness aarch64 best 40 qemu-aarch64 -cpu cortex-a72
  $sample || same_bits aarch64 neon qemu-aarch64 -cpu neoverse-n1
}

check_asan() {
  require_test_packages
  if $sample; then
    # Sanitised kernels are slow to compile, and the instruction sets share their source.
    configure asan -DTREADLE_GPU=OFF -DTREADLE_GENERIC16=OFF -DTREADLE_AVX512=OFF
    TREADLE_TEST_SAMPLE=10 scripts/test --preset asan --tensor-only
  else
    configure asan -DTREADLE_GPU=ON -DTREADLE_GENERIC16=ON -DTREADLE_AVX512=ON
    scripts/test --preset asan
  fi
}

check_tsan() {
  export TREADLE_SOAK_REQUESTS=${TREADLE_SOAK_REQUESTS:-1000}
  # ThreadSanitizer cannot start where the kernel randomises addresses widely.
  setarch --addr-no-randomize scripts/test --preset tsan
}

check_fuzz() { scripts/fuzz; }

check_clang() {
  require_packages clang-19
  scripts/test --preset clang
}

# Installs the Debian packages on this machine, uses them as an outsider would, and removes them.
check_package() {
  have dpkg-query || skip "this check needs Debian's package manager"
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' treadle 2>/dev/null) != installed ]] ||
    die "the package treadle is installed, and this check would remove it"
  require_packages clang dpkg-dev file man-db libopenblas-dev libopenmpi-dev
  $sample || require_packages fish zsh
  build_for_tests release all
  rm -rf build/packages
  cpack --config build/CPackConfig.cmake
  trap 'apt_get purge --yes treadle treadle-blas treadle-mpi' EXIT
  apt_get install --yes --no-install-recommends "$root"/build/packages/*.deb
  local left_out=()
  if $sample; then left_out=(--ignore tests/package/test_fetch_content.py); fi
  /usr/bin/python3 -m pytest -q tests/package "${left_out[@]}"
}

# chat_after_installing FOLDER REQUIREMENT Uses a new virtual environment, and nothing of the checkout.
chat_after_installing() (
  python3 -m venv "$1"
  cd "$1" || return
  bin/pip install --quiet --disable-pip-version-check "$2"
  bin/python -I -c 'import treadle
print(treadle.Model("HuggingFaceTB/SmolLM2-135M-Instruct").chat("What is the capital of France?", max_tokens=20).text)' |
    grep Paris
)

check_module() {
  use_lint_tools
  # Other builds in build/ should need no Python.
  trap 'configure release -DTREADLE_PYTHON=OFF' EXIT
  configure release -DTREADLE_PYTHON=ON -DPython_EXECUTABLE="$(command -v python3)"
  build release treadle_python
  PYTHONPATH=$root/build/python python3 -m pytest -q tests/python
  if $sample; then return; fi

  # With the compiler and the flags of build/, ccache has most of the objects.
  export CXX=c++ CMAKE_ARGS=-DTREADLE_WERROR=ON
  local place=$root/build/installs
  rm -rf "$place"
  mkdir "$place"
  python3 -m pip wheel --quiet --wheel-dir "$place" .
  chat_after_installing "$place/wheel" "$place"/treadle-*.whl
  # pip clones what is committed into TMPDIR, where ccache can know it.
  TMPDIR=$place chat_after_installing "$place/git" "git+file://$root"
  use_pytorch
  "$TREADLE_ORACLE_PYTHON" -m pip install --quiet --target "$place/torch" .
  PYTHONPATH=$place/torch "$TREADLE_ORACLE_PYTHON" -m pytest -q tests/python/test_torch.py
}

check_live() {
  require_packages chromium
  build_for_tests release all
  export TREADLE_BINARY=$root/build/bin/treadle
  if $sample; then
    # With only these packages, the tests that need PyTorch or llama.cpp report a skip.
    use_python_packages oracle
    python3 -m pytest -q tests/live
    return
  fi
  use_pytorch
  "$TREADLE_ORACLE_PYTHON" -m pytest -q tests/live
  [[ -n ${TREADLE_LLAMA_CPP:-} ]] || skip "TREADLE_LLAMA_CPP is not set, so only the tests that need no llama.cpp have passed"
}
