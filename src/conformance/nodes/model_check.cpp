#include <algorithm>
#include <map>

#include "conformance/guarded_device.h"
#include "conformance/nodes/model_harness.h"
#include "conformance/nodes/node_text.h"
#include "conformance/nodes/observed_device.h"
#include "conformance/report.h"
#include "conformance/rows.h"

namespace treadle::conformance {
namespace {

/// The CPU, which takes only the nodes that `subject` does. So a model is loaded, fused and placed as it is there.
class StandInDevice final : public ObservedDevice {
 public:
  StandInDevice(Device& cpu, const Device& subject, Observer observer)
      : ObservedDevice(cpu, std::move(observer)), subject_(&subject) {}

  DeviceInfo describe() const override {
    DeviceInfo info = inner().describe();
    info.name = subject_->describe().name;
    return info;
  }

  bool uses_host_memory() const override { return subject_->uses_host_memory(); }
  std::optional<std::string> refusal(const NodeSpec& spec) const override { return refusal_by(*subject_, spec); }

 private:
  const Device* subject_;
};

/// Dead rows stay as they are, and an op that knows nothing of them would meet the arena's rubbish.
void clear_new_outputs(const NodeSpec& spec, const Launch& launch) {
  const std::vector<Result> results = spec.op.infer(spec.inputs).results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].kind != Result::Kind::fresh) continue;
    std::fill_n(launch.outputs[i].host(), extent_bytes(spec.outputs[i]), std::byte{0});
  }
}

/// What became of one node.
struct Finding {
  std::string op;
  std::string params;
  std::string step;
  /// From 1 in each step.
  int number = 0;
  std::string place;
  Outcome outcome;
  std::string repeat;
};

class ModelTest {
 public:
  ModelTest(const ModelRun& model, Device& device, const RunOptions& options)
      : model_(model),
        options_(options),
        info_(device.describe()),
        guarded_(device),
        stand_in_(*model.cpu, device, [this](const NodeSpec& spec, const Launch& launch) { see(spec, launch, false); }),
        fallback_(*model.cpu, [this](const NodeSpec& spec, const Launch& launch) { see(spec, launch, true); }) {}

  Summary run() {
    const Steps steps = model_.load(stand_in_, fallback_);
    write(options_, is_tabular(options_.format)
                        ? row_of({}).heading(options_.format, kTable)
                        : fmt::format("Testing a model's nodes on {} ({}), each from the CPU's inputs\n", info_.name,
                                      info_.description));
    for (const auto& [name, step] : steps) {
      if (summary_.failed > 0) break;
      step_ = name;
      nodes_ = 0;
      stand_in_.begin_step();
      step();
    }
    if (!is_tabular(options_.format)) write(options_, to_string(summary_) + "\n");
    return summary_;
  }

 private:
  static constexpr std::string_view kTable = "model_nodes";

  void see(const NodeSpec& spec, const Launch& launch, bool is_on_fallback) {
    if (!step_.empty() && summary_.failed == 0) examine(spec, launch, is_on_fallback);
    if (spec.has_live_rows) clear_new_outputs(spec, launch);
    model_.cpu->run({&launch, 1});
  }

  void examine(const NodeSpec& spec, const Launch& launch, bool is_on_fallback) {
    const std::string place = stand_in_.place_of(spec, launch);
    const std::string reason = is_on_fallback ? reason_to_fall_back(stand_in_, spec) : "";
    if (is_on_fallback && reason.empty()) return;
    Finding finding{std::string(spec.op.name()), {}, step_, ++nodes_, place};
    std::string key = step_;
    spec.append_key(key);
    if (seen_[key]++ % model_.sample != 0) return;

    finding.params = node_params(spec, *model_.cpu, &launch);
    finding.outcome = is_on_fallback ? Outcome{Status::unsupported, "it falls back to the CPU: " + reason}
                                     : check_node(read_call(spec, *model_.cpu, launch), guarded_);
    if (finding.outcome.status == Status::fail) find_repetition(finding);
    summary_.count(finding.outcome.status);
    if (is_tabular(options_.format)) return write(options_, row_of(finding).line(options_.format, kTable));
    if (options_.format == OutputFormat::console || finding.outcome.status == Status::fail) {
      write(options_, console_lines(finding, spec));
    }
  }

  /// A case has random values in place of the model's, so it is tried before it is offered.
  void find_repetition(Finding& failure) {
    const std::string label = fmt::format("{}({})", failure.op, failure.params);
    failure.repeat = model_.repeat_command;
    try {
      if (check_node(draw_call(label, options_.seed), guarded_).status == Status::fail) {
        failure.repeat = fmt::format("{} '{}'", options_.repeat_command, label);
      } else {
        failure.outcome.reason += "; its case passes with random values, so the fault needs the model's";
      }
    } catch (const Error& error) {
      failure.outcome.reason += fmt::format("; it has no case: {}", error.what());
    }
  }

  Row row_of(const Finding& finding) const {
    Row row(info_.name, finding.op, finding.params, finding.outcome.status);
    row.word("step", finding.step);
    row.count("node", finding.number);
    row.text("place", finding.place);
    row.number("tolerance_used", finding.outcome.tolerance_used);
    row.word("seed", std::to_string(options_.seed));
    row.text("reason", finding.outcome.reason);
    row.text("repeat", finding.repeat);
    return row;
  }

  static std::string console_lines(const Finding& finding, const NodeSpec& spec) {
    std::string lines = fmt::format("{:<11} {} node {}: {} {}\n", name(finding.outcome.status), finding.step,
                                    finding.number, finding.op, finding.place);
    const auto add = [&](const std::string& line) { lines += fmt::format("{:11} {}\n", "", line); };
    const bool has_failed = finding.outcome.status == Status::fail;
    if (has_failed) add(to_string(spec));
    if (!finding.outcome.reason.empty()) add(finding.outcome.reason);
    if (has_failed) add("repeat with: " + finding.repeat);
    return lines;
  }

  const ModelRun& model_;
  const RunOptions& options_;
  DeviceInfo info_;
  GuardedDevice guarded_;
  StandInDevice stand_in_;
  ObservedDevice fallback_;
  /// Empty while the model loads.
  std::string step_;
  int nodes_ = 0;
  /// How often each step has met each kind of node.
  std::map<std::string, int> seen_;
  Summary summary_;
};

}  // namespace

Summary test_model(const ModelRun& model, Device& device, const RunOptions& options) {
  return ModelTest(model, device, options).run();
}

Summary run_node_case(std::string_view text, Device& device, const RunOptions& options) {
  const NodeCall call = draw_call(text, options.seed);
  const std::size_t first = text.find('(') + 1;
  const Case node{std::string(call.op.name()), std::string(text.substr(first, text.rfind(')') - first)),
                  [&](Random& /*random*/) { return call.operands; }, call};
  if (options.mode != Mode::test) return run_tests({node}, device, options);

  const Report report(describe(device), options);
  report.begin();
  GuardedDevice guarded(device);
  const Outcome outcome = check_node(call, guarded);
  Summary summary;
  summary.count(outcome.status);
  report.add(node, outcome);
  report.end(summary);
  return summary;
}

}  // namespace treadle::conformance
