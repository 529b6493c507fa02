#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/cpu/isa.h"
#include "base/machine.h"
#include "base/sizes.h"
#include "base/thread_pool.h"
#include "core/device.h"

namespace treadle::cpu_backend {

/// What a kernel knows of its device.
struct Context {
  const Isa* isa;
  int threads;
  CpuCore core = CpuCore::other;

  const RowKernels& rows() const { return *isa->rows; }

  /// See ThreadPool::for_each().
  template <class Body>
  void for_each(std::int64_t tasks, const Body& body) const {
    ThreadPool::shared().for_each(threads, tasks, body);
  }

  /// For tasks in the order of the tokens, so that a token stays with one thread from op to op.
  template <class Body>
  void for_each_in_shares(std::int64_t tasks, std::int64_t shares, const Body& body) const {
    ThreadPool::shared().for_each_in_shares(threads, tasks, shares, body);
  }
};

/// Cuts a kernel's scratch into aligned parts, in the prepare step.
class ScratchPlan {
 public:
  /// Room for some values, once or once for each thread.
  template <class Value>
  struct Part {
    std::int64_t offset = 0;
    std::int64_t thread_stride = 0;

    Value* in(const Launch& launch, int thread = 0) const {
      return reinterpret_cast<Value*>(launch.scratch.host() + offset + thread * thread_stride);
    }
  };

  template <class Value>
  Part<Value> add(std::int64_t count, int threads = 1) {
    // A core's prefetcher runs on past the end of its part, and would take lines that the next thread is writing.
    const std::int64_t gap = threads > 1 && count > 0 ? 8 << 10 : 0;
    const Part<Value> part{bytes_, round_up(count * std::int64_t{sizeof(Value)}, 64) + gap};
    bytes_ += part.thread_stride * threads;
    return part;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

class CpuKernel : public HostKernel {
 public:
  explicit CpuKernel(const Context& context) : context_(context) {}
  std::int64_t scratch_bytes() const final { return scratch_.bytes(); }

 protected:
  const Context& context() const { return context_; }
  ScratchPlan& scratch() { return scratch_; }

 private:
  Context context_;
  ScratchPlan scratch_;
};

/// The rows of an operand whose axis 0 may be limited by the launch.
inline std::int64_t live_rows(const Launch& launch, const Layout& layout) {
  const std::int64_t rows = row_count(layout);
  if (layout.shape.rank() < 2 || rows == 0) return rows;
  return rows / layout.shape[0] * live_count(launch, layout.shape[0]);
}

}  // namespace treadle::cpu_backend
