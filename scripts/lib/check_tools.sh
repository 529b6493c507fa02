# shellcheck shell=bash disable=SC2154,SC2034
# What the checks share: their environments, their lists of files and their builds.

cache=${TREADLE_CHECK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/treadle-checks}
skipped_status=77

skip() {
  say "skipped: $*"
  exit $skipped_status
}

cpu_has() { grep -qw "$1" /proc/cpuinfo; }

on_x86() { [[ $(uname -m) == x86_64 ]] || skip "this check needs an x86-64 machine"; }

use_ccache() {
  require_packages ccache git procps
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  # What ccache asks for in order to work with precompiled headers.
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Puts the packages of scripts/checks/$1-requirements.txt first on the path.
use_python_packages() {
  local requirements=scripts/checks/$1-requirements.txt folder
  folder=$cache/$1-$(sha256sum "$requirements" | cut -c1-12)
  if [[ ! -f $folder/complete ]]; then
    require_packages python3-venv
    say "installing the Python packages of $requirements in $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
    touch "$folder/complete"
  fi
  PATH=$folder/bin:$PATH
}

# The linters, and the headers of all that they read.
use_lint_tools() {
  use_python_packages lint
  require_test_packages
  require_packages python3-dev
}

# conda_environment FOLDER PACKAGE...
conda_environment() {
  [[ ! -f $1/complete ]] || return 0
  have micromamba || die "install micromamba, or set TREADLE_ORACLE_PYTHON"
  say "installing ${*:2} in $1"
  micromamba create --yes --quiet --channel conda-forge --prefix "$@"
  touch "$1/complete"
}

project_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# The files that end in .$1, and the programs whose first line names $2.
files_in_language() {
  project_files "*.$1"
  project_files scripts bench .ci tests/oracles | grep -E '/[^./]+$' |
    xargs awk "FNR == 1 && /^#!.*$2/ { print FILENAME }"
}

cpp_files() { project_files '*.h' '*.c' '*.cpp' '*.inc' '*.cl'; }
python_files() { files_in_language py python; }

# build_for_tests PRESET TARGET...
build_for_tests() {
  require_test_packages
  configure "$1" -DTREADLE_BUILD_TESTS=ON
  build "$@"
}

# harness PRESET ISA STEP [EMULATOR...] Runs every case, or every STEPth of each op in a sample.
harness() {
  local step=1
  if $sample; then step=$3; fi
  say "the harness of the $1 build on $2, 1 case in $step${4:+, under ${*:4}}"
  "${@:4}" "$(build_folder "$1")/bin/run_harness" "$2" 2 "$step"
}

# same_bits PRESET ISA [EMULATOR...]
same_bits() {
  local tests=("${@:3}" "$(build_folder "$1")/bin/backends_test" "--gtest_filter=Cpu/*/$2")
  build "$1" backends_test
  # A filter that matches nothing is no failure to GoogleTest.
  [[ $("${tests[@]}" --gtest_list_tests) == *"/$2 "* ]] || die "the $1 build has no tests of $2"
  "${tests[@]}"
}

# Sets $cuda to a folder with CUDA's headers, and puts NVRTC on the loader's path.
use_cuda() {
  cuda=${CUDA_PATH:-/usr/local/cuda}
  [[ ! -f $cuda/include/nvrtc.h || ! -f $cuda/include/cublas_v2.h ]] || return 0
  use_python_packages cuda
  cuda=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13
  export LD_LIBRARY_PATH=$cuda/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# Sets $TREADLE_ORACLE_PYTHON, unless it is set.
use_pytorch() {
  [[ -z ${TREADLE_ORACLE_PYTHON:-} ]] || return 0
  conda_environment "$cache/pytorch" python=3.12 pytorch-cpu pip
  TREADLE_ORACLE_PYTHON=$cache/pytorch/bin/python
  "$TREADLE_ORACLE_PYTHON" -m pip install --quiet --requirement scripts/checks/oracle-requirements.txt \
    --requirement scripts/checks/torch-requirements.txt
}
