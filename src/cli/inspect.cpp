#include <map>

#include "base/sizes.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "models/family.h"

namespace treadle::cli {
namespace {

struct Totals {
  std::int64_t tensors = 0;
  std::int64_t parameters = 0;
  std::int64_t bytes = 0;

  void add(const StoredWeight& weight) {
    ++tensors;
    parameters += weight.spec.shape.count();
    bytes += weight.bytes();
  }

  double bits_per_weight() const { return 8.0 * static_cast<double>(bytes) / static_cast<double>(parameters); }
};

class Report {
 public:
  Report(const Checkpoint& checkpoint, const EngineOptions& options)
      : checkpoint_(checkpoint),
        config_(checkpoint.config()),
        kv_type_(options.memory.kv_type),
        memory_(plan_memory(checkpoint, options.memory, options.chunk)),
        is_tied_(checkpoint.is_tied()) {
    for (const StoredWeight& weight : checkpoint.weights()) {
      total_.add(weight);
      by_type_[weight.dtype].add(weight);
    }
  }

  void print_text() const {
    for (const StoredWeight& weight : checkpoint_.weights()) {
      print("{:<52} {:<8} {}\n", weight.info().name, name(weight.dtype), to_string(weight.info().shape));
    }
    print("\narchitecture   {}\n", config_.family->name);
    print("layers         {}, of width {} and feed-forward width {}\n", config_.layers, config_.width,
          config_.feed_forward_width);
    if (config_.heads > 0) {
      print("heads          {} of width {}, over {} KV heads\n", config_.heads, config_.head_dim, config_.kv_heads);
    }
    print("vocabulary     {}, {}\n", config_.vocabulary,
          is_tied_                 ? "tied to the head"
          : checkpoint_.has_head() ? "with a head of its own"
                                   : "with no head");
    print("context        {}\n", config_.context);
    print("parameters     {} at {:.2f} bits per weight\n", total_.parameters, total_.bits_per_weight());
    for (const auto& [dtype, totals] : by_type_) {
      print("  {:<12} {} in {} tensors\n", name(dtype), format_bytes(totals.bytes), totals.tensors);
    }
    print("memory         {} with a full context\n", format_bytes(memory_.weight_bytes + memory_.cache_bytes));
    print("  weights      {}\n", format_bytes(memory_.weight_bytes));
    print_pages("KV cache", kFullPool, fmt::format("{} tokens", memory_.context));
    print_pages("windows", kWindowPool, fmt::format("a window of {} tokens and a chunk", memory_.limits.window));
    print_pages("source", kSourcePool, fmt::format("{} tokens", memory_.context));
    if (const std::int64_t bytes = memory_.pool_bytes[kSlotPool]; bytes > 0) {
      print("  recurrent    {} in f32, at any length\n", format_bytes(bytes));
    }
  }

  void print_json() const {
    print(R"({{"architecture": "{}", "layers": {}, "width": {}, "feed_forward_width": {}, )", config_.family->name,
          config_.layers, config_.width, config_.feed_forward_width);
    print(R"("heads": {}, "kv_heads": {}, "head_dim": {}, "vocabulary": {}, "context": {}, )", config_.heads,
          config_.kv_heads, config_.head_dim, config_.vocabulary, config_.context);
    print(R"("tied_embeddings": {}, "parameters": {}, "bits_per_weight": {}, )", is_tied_, total_.parameters,
          total_.bits_per_weight());
    print(R"("memory": {{"context": {}, "weight_bytes": {}, "cache_bytes": {}, "total_bytes": {}}}, )", memory_.context,
          memory_.weight_bytes, memory_.cache_bytes, memory_.weight_bytes + memory_.cache_bytes);
    print("\"tensors\": {}}}\n", json_array(checkpoint_.weights(), [](const StoredWeight& weight) {
            return fmt::format(R"({{"name": {}, "type": "{}", "shape": {}, "bytes": {}}})",
                               json_string(weight.info().name), name(weight.dtype), json_array(weight.info().shape),
                               weight.bytes());
          }));
  }

 private:
  void print_pages(std::string_view title, Pool pool, const std::string& content) const {
    if (memory_.pool_bytes[pool] == 0) return;
    print("  {:<12} up to {}, for {} in {}\n", title, format_bytes(memory_.pool_bytes[pool]), content, name(kv_type_));
  }

  const Checkpoint& checkpoint_;
  const ModelConfig& config_;
  DType kv_type_;
  MemoryPlan memory_;
  bool is_tied_;
  Totals total_;
  std::map<DType, Totals> by_type_;
};

class InspectCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.argument("MODEL", model_.model, kModelHelp);
    model_.declare_memory(options);
    options.flag("--json", json_, "Print one JSON object");
  }

  int run() override {
    const Checkpoint checkpoint = model_.open();
    const Report report(checkpoint, model_.engine);
    json_ ? report.print_json() : report.print_text();
    return 0;
  }

 private:
  ModelOptions model_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace treadle::cli
