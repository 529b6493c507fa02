# syntax=docker/dockerfile:1
# The command, for the CPU. From the root of the repository:
#
#     docker build -f packaging/Dockerfile -t treadle .

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/lib/setup.sh scripts/lib/
RUN bash -c 'set -e; source scripts/lib/setup.sh; require_build_packages; require_packages dpkg-dev file'
COPY . .
RUN cmake --preset release -DTREADLE_EXAMPLES=OFF && cmake --build build && cpack --config build/CPackConfig.cmake

FROM debian:12-slim
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update && apt-get install --yes --no-install-recommends /packages/treadle_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home treadle \
    && install --directory --owner treadle --group treadle /cache

# Downloads and compiled kernels.
ENV HF_HOME=/cache/huggingface XDG_CACHE_HOME=/cache
VOLUME /cache
# A number, so that an orchestrator can tell that it is not root.
USER 10001
WORKDIR /home/treadle
EXPOSE 8080
ENTRYPOINT ["treadle"]
CMD ["--help"]
