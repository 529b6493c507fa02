#include "cluster/assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.h"
#include "base/mapped_file.h"
#include "cluster/message.h"
#include "models/absent_device.h"
#include "models/adapter.h"
#include "models/family.h"

namespace treadle::cluster {
namespace {

/// Tells things apart that differ by mistake. It is no defence against design.
class Fingerprint {
 public:
  Fingerprint& add(std::string_view text) {
    hash_ = hash_ * 1'000'003 + std::hash<std::string_view>()(text);
    return *this;
  }
  Fingerprint& add(std::span<const std::byte> bytes) {
    return add(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  std::uint64_t hash_ = 0;
};

/// Of the settings, and of a sample of each weight: no rank should have to read all of a model.
std::string fingerprint_of(const Checkpoint& checkpoint) {
  constexpr std::int64_t sample_bytes = 4096;
  Fingerprint print;
  if (const GgufFile* file = checkpoint.gguf()) {
    for (const std::string& key : file->metadata().keys()) print.add(key).add(file->metadata().value(key).encoded);
  } else {
    print.add(read_text_file(checkpoint.path() / "config.json", LineEnds::normalize));
  }
  for (const StoredWeight& weight : checkpoint.weights()) {
    for (const TensorInfo* source : weight.sources) {
      const std::int64_t count = std::min(source->bytes, sample_bytes);
      print.add(source->name)
          .add(source->type_name)
          .add(stored_data(*source).subspan((source->bytes - count) / 2, count));
    }
    release_pages(weight);
  }
  return print.text();
}

std::string fingerprint_of(const Adapter& adapter) {
  Fingerprint print;
  for (const AdaptedModule& each : adapter.modules()) {
    print.add(fmt::format("{} {}", each.module.name, each.scale)).add(to_bytes(each.a)).add(to_bytes(each.b));
  }
  for (const auto& [name, whole] : adapter.replacements()) print.add(name).add(to_bytes(slice(whole, 0, 0, 1)));
  return print.text();
}

/// What all ranks must have in common, each as a message would name it. The build is first, as it decides the rest.
std::vector<std::string> terms_of(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options) {
  const MemoryOptions& memory = options.memory;
  const auto flag = [](const char* name, bool is_given, const auto& value) {
    return is_given ? fmt::format("{} {}", name, value) : fmt::format("no {}", name);
  };
  return {"the build " + Fingerprint().add(MappedFile("/proc/self/exe").bytes()).text(),
          checkpoint.adapter() ? "the adapter " + fingerprint_of(*checkpoint.adapter()) : "no adapter",
          "the model " + fingerprint_of(checkpoint),
          flag("--quantize", memory.weight_type.has_value(), name(memory.weight_type.value_or(DType::f32))),
          flag("--kv-type", true, name(memory.kv_type)),
          flag("--context", memory.context.has_value(), memory.context.value_or(0)),
          flag("--parallel", true, memory.sequences),
          flag("--cache-tokens", memory.cache_tokens > 0, memory.cache_tokens.value_or(0)),
          flag("--chunk", true, options.chunk),
          flag("--split", !devices.shares.empty(), fmt::format("{}", fmt::join(devices.shares, ","))),
          options.execution == Execution::eager ? "--eager" : "no --eager",
          options.execution == Execution::unfused ? "--no-fuse" : "no --no-fuse"};
}

/// What a rank says of itself.
struct Introduction {
  std::string host;
  std::string device;
  std::int64_t free_bytes = 0;
  bool uses_host_memory = false;
};

Bytes write_introduction(const Introduction& own, std::span<const std::string> terms) {
  Writer message;
  message.put(own.host);
  for (const std::string& term : terms) message.put(term);
  return message.put(own.device).put(own.free_bytes).put(own.uses_host_memory).finish();
}

Introduction read_introduction(Reader message, int rank, std::span<const std::string> terms) {
  auto host = message.get<std::string>();
  for (const std::string& own : terms) {
    if (const auto other = message.get<std::string>(); other != own) {
      fail<ValueError>("rank {} on {} has {}, but rank 0 has {}", rank, printable(host), printable(other), own);
    }
  }
  return {std::move(host), message.get<std::string>(), message.get<std::int64_t>(), message.get<bool>()};
}

/// A rank's device, as far as split_layers() asks.
class DescribedDevice final : public AbsentDevice {
 public:
  DescribedDevice(DeviceInfo info, bool uses_host_memory)
      : AbsentDevice(std::move(info)), uses_host_memory_(uses_host_memory) {}

  bool uses_host_memory() const override { return uses_host_memory_; }

 private:
  bool uses_host_memory_;
};

Assignment assign(const Checkpoint& checkpoint, std::span<const Introduction> ranks, const std::vector<double>& shares,
                  const EngineOptions& options) {
  const Family& family = *checkpoint.config().family;
  if (family.structure != Structure::decoder) {
    fail<UnsupportedError>("a {} model has an encoder, and only a decoder can be split over ranks", family.name);
  }
  if (!shares.empty() && shares.size() != ranks.size()) {
    fail<ValueError>("a split needs one share for each rank, but has {} for {}", shares.size(), ranks.size());
  }
  if (std::ssize(ranks) > checkpoint.config().layers) {
    fail<ValueError>("{} ranks are too many for a model of {} layers", ranks.size(), checkpoint.config().layers);
  }

  std::deque<DescribedDevice> described;
  Devices devices({}, shares);
  devices.are_ranks = true;
  for (const Introduction& rank : ranks) {
    const std::int64_t users = std::ranges::count_if(
        ranks, [&](const Introduction& other) { return other.host == rank.host && other.device == rank.device; });
    const DeviceInfo info{.name = fmt::format("rank {} ({} of {})", described.size(), rank.device, rank.host),
                          .free_bytes = rank.free_bytes / users};
    devices.all.push_back(&described.emplace_back(info, rank.uses_host_memory));
  }

  const std::vector<MemoryBudget> budgets = split_layers(checkpoint, devices, options.memory, options.chunk);
  Assignment assignment{fit_memory(checkpoint, options.memory, budgets, options.chunk).limits};
  log_split(budgets);
  for (const MemoryBudget& budget : budgets) assignment.stops.push_back(budget.layers.stop);
  return assignment;
}

}  // namespace

Assignment agree(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options) {
  if (devices.all.size() != 1) {
    fail<UnsupportedError>("a rank runs on one device, not {}. Start a rank for each", devices.all.size());
  }
  const std::vector<std::string> terms = terms_of(checkpoint, devices, options);
  const DeviceInfo info = devices.all.front()->describe();
  std::vector<Introduction> ranks{{peers.host(), info.name, info.free_bytes, devices.all.front()->uses_host_memory()}};
  if (peers.rank() > 0) {
    peers.send(0, write_introduction(ranks.front(), terms));
    Reader answer(peers.receive(0));
    return {answer.get<SchedulerLimits>(), answer.get<std::vector<std::int64_t>>()};
  }

  for (int rank = 1; rank < peers.size(); ++rank) {
    ranks.push_back(read_introduction(Reader(peers.receive(rank)), rank, terms));
  }
  Assignment assignment = assign(checkpoint, ranks, devices.shares, options);
  for (int rank = 1; rank < peers.size(); ++rank) {
    peers.send(rank, Writer().put(assignment.limits).put(assignment.stops).finish());
  }
  return assignment;
}

}  // namespace treadle::cluster
