#pragma once

#include <cstdint>
#include <functional>
#include <unordered_set>
#include <vector>

#include "core/buffer.h"
#include "core/node.h"

namespace treadle {

/// Ops in the order of their calls. Views need no nodes: a node depends on the earlier ones that wrote its operands'
/// buffers, and comes after those that read what it writes.
struct Graph {
  std::vector<Tensor> inputs;
  std::vector<Node> nodes;
  std::vector<Tensor> outputs;
};

/// The buffer of a traced value. It has a size and no memory.
class StandIn final : public Buffer {
 public:
  StandIn(std::int64_t bytes, std::uint64_t trace) : Buffer(bytes, nullptr), trace_(trace) {}
  std::uint64_t trace() const { return trace_; }

 private:
  std::uint64_t trace_;
};

bool is_traced(const Tensor& tensor);

/// While one lives, the ops that its thread applies are appended to a graph instead of being run.
class Trace {
 public:
  explicit Trace(Graph& graph);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// The innermost on this thread, or null.
  static Trace* current();

  /// Calls `action` as if there were none.
  static void outside(const std::function<void()>& action);

  std::uint64_t id() const { return id_; }
  void append(Node node);
  bool has_written(const Buffer& buffer) const { return written_.contains(&buffer); }

 private:
  Graph& graph_;
  Trace* outer_;
  std::uint64_t id_;
  std::unordered_set<const Buffer*> written_;
};

}  // namespace treadle
