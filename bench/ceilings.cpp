// Measures what this machine can do at best, and prints it as JSON. Usage: ceilings THREADS
// It is compiled for the machine at hand, and uses the widest of AVX-512 VNNI, AVX2 and NEON dot product.

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace {

// Each step below does one multiply-accumulate for each float or byte of a vector, the fastest way that is exact for
// such weights. opaque() costs nothing, and stops the compiler from hoisting or dropping the work.

#if defined(__AVX512VNNI__)

using Floats = __m512;
using Bytes = __m512i;
constexpr int kSums = 16;

void opaque(auto& vector) { asm volatile("" : "+v"(vector)); }
Floats f32_step(Floats sum, Floats x) { return _mm512_fmadd_ps(x, x, sum); }
Bytes int8_step(Bytes sum, Bytes x) {
  // For the intrinsic, g++ copies the sum to another register and back.
  asm("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(x));
  return sum;
}
Bytes int4_step(Bytes sum, Bytes x) { return int8_step(sum, x); }

#elif defined(__AVX2__) && defined(__FMA__)

using Floats = __m256;
using Bytes = __m256i;
constexpr int kSums = 12;

void opaque(auto& vector) { asm volatile("" : "+x"(vector)); }
Floats f32_step(Floats sum, Floats x) { return _mm256_fmadd_ps(x, x, sum); }
// Full bytes would saturate 16-bit sums, so they are multiplied as two vectors of 16-bit numbers.
Bytes int8_step(Bytes sum, Bytes x) {
  sum = _mm256_add_epi32(sum, _mm256_madd_epi16(x, x));
  opaque(x);
  return _mm256_add_epi32(sum, _mm256_madd_epi16(x, x));
}
Bytes int4_step(Bytes sum, Bytes x) { return _mm256_add_epi16(sum, _mm256_maddubs_epi16(x, x)); }

#elif defined(__ARM_FEATURE_DOTPROD)

using Floats = float32x4_t;
using Bytes = int32x4_t;
constexpr int kSums = 24;

void opaque(auto& vector) { asm volatile("" : "+w"(vector)); }
Floats f32_step(Floats sum, Floats x) { return vfmaq_f32(sum, x, x); }
Bytes int8_step(Bytes sum, Bytes x) { return vdotq_s32(sum, vreinterpretq_s8_s32(x), vreinterpretq_s8_s32(x)); }
Bytes int4_step(Bytes sum, Bytes x) { return int8_step(sum, x); }

#else
#error "Measuring the ceilings takes AVX2, AVX-512 VNNI or NEON dot product"
#endif

/// The least time, of a few tries, in which the threads all do `work(thread)`.
double best_seconds(int threads, int tries, const auto& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<Clock::time_point> marks;
  marks.reserve(tries + 1);
  std::barrier together(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  std::vector<std::jthread> team;
  team.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      together.arrive_and_wait();
      for (int attempt = 0; attempt < tries; ++attempt) {
        work(thread);
        together.arrive_and_wait();
      }
    });
  }
  team.clear();
  Clock::duration best = Clock::duration::max();
  for (int attempt = 0; attempt < tries; ++attempt) best = std::min(best, marks[attempt + 1] - marks[attempt]);
  return std::chrono::duration<double>(best).count();
}

template <class Vector, Vector (*Step)(Vector, Vector)>
double macs_per_second(int threads, std::size_t macs_per_step) {
  constexpr int kRepeats = 10'000'000;
  const double seconds = best_seconds(threads, 5, [](int) {
    // Enough independent sums to hide the latency of each.
    Vector sums[kSums] = {};
    Vector x = {};
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
#pragma GCC unroll 32
      for (Vector& sum : sums) {
        opaque(x);
        sum = Step(sum, x);
        opaque(sum);
      }
    }
  });
  return static_cast<double>(macs_per_step * kSums * kRepeats * threads) / seconds;
}

struct alignas(64) CacheLine {
  Bytes vectors[64 / sizeof(Bytes)];
};

/// Reads `count` lines as several interleaved streams: one alone keeps too few requests in flight.
void read_streams(const CacheLine* lines, std::size_t count, std::size_t streams) {
  // An odd length keeps the streams out of each other's cache sets.
  const std::size_t length = (count / streams - 1) | 1;
  Bytes seen = {};
  for (std::size_t index = 0; index < length; ++index) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      for (const Bytes& vector : lines[stream * length + index].vectors) seen ^= vector;
    }
  }
  opaque(seen);
}

double bytes_per_second(int threads) {
  // Far more than any cache holds. Constructing it writes every page, so none is the kernel's shared page of zeros.
  const std::vector<CacheLine> memory((std::size_t{1} << 30) / sizeof(CacheLine));
  const std::size_t share = memory.size() / threads;
  double best = 0;
  for (const std::size_t streams : {1, 2, 3, 4, 6, 8, 12, 16}) {
    const auto read = [&](int thread) { read_streams(&memory[thread * share], share, streams); };
    best = std::max(best, static_cast<double>(share * threads * sizeof(CacheLine)) / best_seconds(threads, 4, read));
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const long wanted = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (wanted < 1 || wanted > 1024) {
    std::fputs("usage: ceilings THREADS, from 1 to 1024\n", stderr);
    return 2;
  }
  const int threads = static_cast<int>(wanted);
  std::printf("{\"bytes_per_second\": %.4g,\n", bytes_per_second(threads));
  std::printf(" \"f32_macs_per_second\": %.4g,\n", macs_per_second<Floats, f32_step>(threads, sizeof(Floats) / 4));
  std::printf(" \"int8_macs_per_second\": %.4g,\n", macs_per_second<Bytes, int8_step>(threads, sizeof(Bytes)));
  std::printf(" \"int4_macs_per_second\": %.4g}\n", macs_per_second<Bytes, int4_step>(threads, sizeof(Bytes)));
}
