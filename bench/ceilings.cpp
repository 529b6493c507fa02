// Prints as JSON what this machine's CPU can do at best, as `treadle ops perf` measures it. Usage: ceilings THREADS

#include "conformance/ceilings.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>

#include "treadle/error.h"

int main(int argc, char** argv) {
  using treadle::ops::Resource;
  const long threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1 || threads > 1024) {
    std::fputs("usage: ceilings THREADS, from 1 to 1024\n", stderr);
    return 2;
  }
  try {
    treadle::conformance::Ceilings ceilings(treadle::open_device("cpu", {static_cast<int>(threads)}), 0.05);
    std::printf("{\"bytes_per_second\": %.4g,\n", ceilings.bytes_per_second(std::numeric_limits<std::int64_t>::max()));
    std::printf(" \"f32_macs_per_second\": %.4g,\n", ceilings.macs_per_second(Resource::f32_macs));
    std::printf(" \"int8_macs_per_second\": %.4g,\n", ceilings.macs_per_second(Resource::int8_macs));
    std::printf(" \"int4_macs_per_second\": %.4g}\n", ceilings.macs_per_second(Resource::int4_macs));
  } catch (const treadle::Error& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
