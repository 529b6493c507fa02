# shellcheck shell=bash
# Installing and building, shared by the scripts. All of it writes to standard error and leaves standard input alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Runs apt-get as root, with no questions.
apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || command=(sudo "${command[@]}")
  "${command[@]}" "$@" </dev/null >&2
}

# Of 'a|b', prints the first package that apt knows, or else a.
first_known_package() {
  local name
  for name in ${1//|/ }; do
    if [[ $1 == *'|'* ]] && apt-cache show "$name" >/dev/null 2>&1; then echo "$name" && return; fi
  done
  echo "${1%%|*}"
}

# Installs those of the named Debian packages that are missing. 'a|b' is met by either.
require_packages() {
  if ! have apt-get || ! have dpkg-query; then
    unchecked_packages+=" $*"
    return
  fi
  local wanted installed i choices=() missing=()
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  for wanted in "$@"; do
    grep -qxF "${wanted//|/$'\n'}" <<<"$installed" || choices+=("$wanted")
  done
  ((${#choices[@]})) || return 0
  missing=("${choices[@]%%|*}")

  ((EUID == 0)) || have sudo || die "packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  # One unreachable source fails the update, though the others may hold all that is needed.
  apt_get update || true
  for i in "${!choices[@]}"; do missing[i]=$(first_known_package "${choices[i]}"); done
  apt_get install --yes --no-remove --no-install-recommends "${missing[@]}" ||
    die "could not install the packages. As root, run: apt-get install ${missing[*]}"
}

require_build_packages() {
  require_packages g++ cmake ninja-build pkg-config ca-certificates libfmt-dev libspdlog-dev libcli11-dev libedit-dev \
    nlohmann-json3-dev libpcre2-dev libutf8proc-dev 'libcurl4-openssl-dev|libcurl4-gnutls-dev' libssl-dev \
    'libboost1.81-dev|libboost1.83-dev|libboost1.88-dev'
}

require_test_packages() {
  require_build_packages
  require_packages libgtest-dev libgmock-dev python3-pytest openssl pocl-opencl-icd libopenblas-dev locales
  require_packages glslc libvulkan-dev mesa-vulkan-drivers
  require_packages libopenmpi-dev openmpi-bin haproxy
}

# Ends the script. Where there is no apt to ask, a missing package is the likely cause.
die_of_setup() {
  [[ -z ${unchecked_packages:-} ]] || say "this system has no apt. Install its equivalents of:$unchecked_packages"
  die "$@"
}

build_folder() {
  if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  cmake -S "$root" --preset "$@" --log-level=WARNING ${TREADLE_WERROR:+"-DTREADLE_WERROR=$TREADLE_WERROR"} \
    </dev/null >/dev/null || die_of_setup "could not configure the $1 build"
}

# build PRESET TARGET... Silent when there is nothing to do.
build() {
  local folder
  folder=$(build_folder "$1")
  shift
  [[ $(ninja -C "$folder" -n "$@" 2>&1) != *"no work to do"* ]] || return 0
  say "building $* in $folder"
  cmake --build "$folder" --target "$@" </dev/null >&2 || die_of_setup "the build failed"
}

# build_release TARGET... Leaves the options of an earlier configuration as they are.
build_release() (
  # Both ends of a pipe may be scripts/treadle.
  exec 9<"$root/CMakePresets.json"
  if have flock; then flock 9; fi
  require_build_packages
  [[ -f $root/build/build.ninja ]] || configure release
  build release "$@"
)
