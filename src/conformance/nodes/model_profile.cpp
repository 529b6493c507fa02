#include <algorithm>
#include <chrono>
#include <map>

#include "base/sizes.h"
#include "conformance/nodes/model_harness.h"
#include "conformance/nodes/node_text.h"
#include "conformance/nodes/observed_device.h"
#include "conformance/rows.h"

namespace treadle::conformance {
namespace {

constexpr std::size_t kFewestRounds = 3;
constexpr std::string_view kTable = "model_speed";

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Launches or transfers.
struct Cost {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  double seconds = 0;

  void operator+=(const Cost& more) { *this = {count + more.count, bytes + more.bytes, seconds + more.seconds}; }
};

struct Round {
  Cost launches;
  Cost transfers;

  double seconds() const { return launches.seconds + transfers.seconds; }
};

/// The equal nodes of one step.
struct Kind {
  std::string step;
  std::string op;
  std::string summary;
  /// Of the first.
  std::string params;
  std::string place;
  /// Why they fell back, if they did.
  std::string reason;
  std::vector<Round> rounds;

  Round median() const {
    std::vector<Round> sorted = rounds;
    std::ranges::sort(sorted, {}, &Round::seconds);
    return sorted.empty() ? Round{} : sorted[sorted.size() / 2];
  }
};

/// Also tells of the copies between its memory and the host's.
class CopyingDevice final : public ObservedDevice {
 public:
  /// `sent` is empty for a download.
  using CopyObserver = std::function<void(std::span<const std::byte> sent, const Cost& cost)>;

  CopyingDevice(Device& inner, Observer observer, CopyObserver on_copy)
      : ObservedDevice(inner, std::move(observer)), on_copy_(std::move(on_copy)) {}

  void upload(std::span<const std::byte> bytes, Address destination) override {
    const auto work = [&] {
      inner().upload(bytes, destination);
      inner().finish();
    };
    on_copy_(bytes, {1, std::ssize(bytes), seconds_of(work)});
  }

  void download(Address source, std::span<std::byte> bytes) override {
    on_copy_({}, {1, std::ssize(bytes), seconds_of([&] { inner().download(source, bytes); })});
  }

 private:
  CopyObserver on_copy_;
};

class Profiler {
 public:
  Profiler(Device& device, Device& cpu)
      : front_(
            device, [&, this](const NodeSpec& spec, const Launch& launch) { time(device, false, spec, launch); },
            [this](std::span<const std::byte> sent, const Cost& cost) { charge(sent, cost); }),
        fallback_(
            cpu, [&, this](const NodeSpec& spec, const Launch& launch) { time(cpu, true, spec, launch); },
            [this](std::span<const std::byte> /*sent*/, const Cost& cost) { charge({}, cost); }) {}

  /// Returns the names of the steps.
  std::vector<std::string> run(const ModelRun& model, double seconds) {
    const Steps steps = model.load(front_, fallback_);
    run_round(steps);
    // That was the warm-up, in which plans were made and weights were moved.
    for (auto& [key, kind] : kinds_) kind.rounds.clear();
    round_ = 0;
    for (double spent = 0; spent < seconds || round_ < kFewestRounds;) spent += seconds_of([&] { run_round(steps); });

    std::vector<std::string> names;
    for (const auto& step : steps) names.push_back(step.first);
    return names;
  }

  /// The slowest first.
  std::vector<Kind> kinds_of(const std::string& step) const {
    std::vector<Kind> kinds;
    for (const auto& [key, kind] : kinds_) {
      if (kind.step == step && !kind.rounds.empty()) kinds.push_back(kind);
    }
    std::ranges::sort(kinds, std::greater(), [](const Kind& kind) { return kind.median().seconds(); });
    return kinds;
  }

 private:
  void run_round(const Steps& steps) {
    for (const auto& [name, step] : steps) {
      step_ = name;
      arriving_ = {};
      written_.clear();
      last_fallen_ = nullptr;
      front_.begin_step();
      step();
    }
    ++round_;
  }

  Round& current(Kind& kind) const {
    kind.rounds.resize(round_ + 1);
    return kind.rounds.back();
  }

  void time(Device& device, bool is_fallback, const NodeSpec& spec, const Launch& launch) {
    const auto work = [&] {
      device.run({&launch, 1});
      device.finish();
    };
    if (step_.empty()) return work();
    Kind& kind = kind_of(device, is_fallback, spec, launch);
    current(kind).launches += {1, 0, seconds_of(work)};
    if (!kind.reason.empty()) {
      current(kind).transfers += std::exchange(arriving_, {});
      last_fallen_ = &kind;
    }
    if (!is_fallback || last_fallen_ == nullptr) return;
    for (const Address output : launch.outputs) written_.emplace_back(output.host(), last_fallen_);
  }

  Kind& kind_of(Device& device, bool is_fallback, const NodeSpec& spec, const Launch& launch) {
    std::string key = step_;
    append_key(key, is_fallback);
    spec.append_key(key);
    const std::string place = front_.place_of(spec, launch);
    if (const auto known = kinds_.find(key); known != kinds_.end()) return known->second;
    const std::string reason = is_fallback ? reason_to_fall_back(front_, spec) : "";
    return kinds_[key] = {
               step_, std::string(spec.op.name()), to_string(spec), node_params(spec, device, &launch), place, reason};
  }

  /// What comes to the host is for the next node that falls back. What leaves it is the result of one, or else an input
  /// of the step.
  void charge(std::span<const std::byte> sent, const Cost& cost) {
    if (sent.empty()) return arriving_ += cost;
    const auto is_sent = [&](const auto& output) {
      return !std::less()(output.first, sent.data()) && std::less()(output.first, sent.data() + sent.size());
    };
    const auto writer = std::find_if(written_.rbegin(), written_.rend(), is_sent);
    if (writer != written_.rend()) current(*writer->second).transfers += cost;
  }

  CopyingDevice front_;
  CopyingDevice fallback_;
  std::map<std::string, Kind> kinds_;
  /// Empty while the model loads.
  std::string step_;
  std::size_t round_ = 0;
  Cost arriving_;
  Kind* last_fallen_ = nullptr;
  /// The fallback's outputs in this step, each with the node that it serves.
  std::vector<std::pair<const std::byte*, Kind*>> written_;
};

Row row_of(const std::string& device, const Kind& kind, double step_seconds) {
  const Round round = kind.median();
  Row row(device, kind.op, kind.params, kind.reason.empty() ? Status::ok : Status::unsupported);
  row.word("step", kind.step);
  row.text("place", kind.place);
  row.count("count", round.launches.count);
  row.number("seconds", round.launches.seconds);
  row.number("share", round.seconds() / step_seconds);
  row.count("transfers", round.transfers.count);
  row.count("transfer_bytes", round.transfers.bytes);
  row.number("transfer_seconds", round.transfers.seconds);
  row.text("reason", kind.reason);
  return row;
}

std::string console_lines(const std::string& step, const std::vector<Kind>& kinds, double step_seconds) {
  std::string ranked;
  std::string fallen;
  for (const Kind& kind : kinds) {
    const Round round = kind.median();
    ranked += fmt::format("{:6.1f}% {:10.3f} {:6}  {}{} {}\n{:26}{}\n", 100 * round.seconds() / step_seconds,
                          1e3 * round.seconds(), round.launches.count, kind.op,
                          kind.reason.empty() ? "" : " on the CPU", kind.place, "", kind.summary);
    if (kind.reason.empty()) continue;
    fallen += fmt::format("  {} x {} {}: {}\n    {} transfers of {} in all, which took {:.3f} ms\n",
                          round.launches.count, kind.op, kind.place, kind.reason, round.transfers.count,
                          format_bytes(round.transfers.bytes), 1e3 * round.transfers.seconds);
  }
  return fmt::format("\nThe {} step: {:.3f} ms\n{:>7} {:>10} {:>6}  node, and the place of the first\n{}{}", step,
                     1e3 * step_seconds, "share", "ms", "count", ranked,
                     fallen.empty() ? "No node fell back to the CPU.\n" : "These fell back to the CPU:\n" + fallen);
}

}  // namespace

void profile_model(const ModelRun& model, Device& device, const RunOptions& options) {
  Profiler profiler(device, *model.cpu);
  const std::vector<std::string> steps = profiler.run(model, options.timing.seconds);

  const DeviceInfo info = device.describe();
  const OutputFormat format = options.format;
  write(options, is_tabular(format) ? row_of(info.name, {}, 1).heading(format, kTable)
                                    : fmt::format("Timing a model's nodes on {} ({}), one launch at a time\n",
                                                  info.name, info.description));
  for (const std::string& step : steps) {
    const std::vector<Kind> kinds = profiler.kinds_of(step);
    double seconds = 0;
    for (const Kind& kind : kinds) seconds += kind.median().seconds();
    if (!is_tabular(format)) {
      write(options, console_lines(step, kinds, seconds));
      continue;
    }
    for (const Kind& kind : kinds) write(options, row_of(info.name, kind, seconds).line(format, kTable));
  }
}

}  // namespace treadle::conformance
