name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The checks name the packages of this release.
    container:
      image: debian:12
      # Some tests kill servers and jobs, whose processes must then be reaped.
      options: --init
    timeout-minutes: 120
    env:
      TREADLE_CHECK_CACHE: /cache/checks
      HF_HOME: /cache/huggingface
      CCACHE_MAXSIZE: 2G
    steps:
      - name: Install what the checkout and the cache need
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3 zstd
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let git read a checkout that the runner owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # Compiled objects, linters, clang-tidy's record and models. A saved cache cannot change, so each run makes one.
      - uses: actions/cache/restore@v4
        id: cache
        with:
          path: /cache
          key: checks-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: checks-
      - run: .ci/run
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: /cache
          key: ${{ steps.cache.outputs.cache-primary-key }}
