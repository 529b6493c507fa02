#include "cluster/stage.h"

#include <map>
#include <mutex>
#include <utility>

#include "models/absent_device.h"

namespace treadle::cluster {
namespace {

/// Like any device, it lasts as long as the process, since cached plans refer to it.
Device& absent_rank(int rank) {
  static std::mutex mutex;
  static auto* const devices = new std::map<int, AbsentDevice>;
  const std::string name = fmt::format("rank {}", rank);
  const std::scoped_lock lock(mutex);
  return devices->try_emplace(rank, DeviceInfo{.name = name, .description = name}).first->second;
}

std::vector<Device*> devices_of_ranks(const Peers& peers, Device& own) {
  std::vector<Device*> devices(peers.size());
  for (int rank = 0; rank < peers.size(); ++rank) devices[rank] = rank == peers.rank() ? &own : &absent_rank(rank);
  return devices;
}

LayerDevices devices_of_layers(std::span<Device* const> ranks, const Assignment& assignment, Device& host) {
  LayerDevices devices{.host = &host, .head_is_first = true};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) devices.layers.resize(assignment.stops.at(rank), ranks[rank]);
  return devices;
}

/// A model whose values go from rank to rank through the crossings.
class CrossingModel final : public Model {
 public:
  CrossingModel(std::shared_ptr<const Model> model, Crossings& crossings)
      : model_(std::move(model)), crossings_(crossings) {}

  Tensor hidden_states(Batch& batch) const override {
    batch.set_carrier(crossings_.carrier());
    return model_->hidden_states(batch);
  }

 private:
  std::shared_ptr<const Model> model_;
  Crossings& crossings_;
};

std::int64_t tokens_in(std::span<const Slice> slices) {
  std::int64_t tokens = 0;
  for (const Slice& slice : slices) tokens += slice.stop - slice.start;
  return tokens;
}

/// Without the token ids, which only the embeddings read.
void write_slices(Writer& message, std::span<const Slice> slices) {
  message.put(slices.size());
  for (const Slice& slice : slices) {
    message.put(slice.start).put(slice.stop).put(slice.sequence->first_wanted);
    for (const std::vector<PageId>& pages : slice.sequence->pages) message.put(pages);
  }
}

}  // namespace

Stage::Stage(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
             const Assignment& assignment)
    : peers_(peers),
      width_(checkpoint.config().width),
      rank_devices_(devices_of_ranks(peers, *devices.all.front())),
      layer_devices_(devices_of_layers(rank_devices_, assignment, *devices.host)),
      crossings_(rank_devices_, peers.rank(), assignment.limits.chunk),
      model_(load_for_engine(checkpoint, layer_devices_, options, assignment.limits.context)),
      runner_(std::make_shared<CrossingModel>(model_, crossings_), checkpoint.config(), assignment.limits,
              options.memory.kv_type, options.execution, layer_devices_,
              peers.rank() == 0 ? options.on_plan : nullptr) {}

std::span<const LogitRow> Stage::step(std::span<const Slice> slices) {
  const std::span<const LogitRow> rows = runner_.finish(runner_.start(slices));
  Writer message;
  if (is_last()) {
    std::vector<float> hidden(rows.size() * width_);
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      runner_.read_logits(row, std::span(hidden).subspan(row * width_, width_));
    }
    message.put(hidden);
  } else {
    write_slices(message.put(Order::step), slices);
    crossings_.write(message, tokens_in(slices));
  }
  pass_on(message);
  return rows;
}

void Stage::copy_slot(PageId from, PageId to) {
  runner_.copy_slot(from, to);
  if (!is_last()) pass_on(Writer().put(Order::copy_slot).put(from).put(to));
}

void Stage::stop() { pass_on(Writer().put(Order::stop)); }

bool Stage::obey() {
  Reader message(peers_.receive(peers_.rank() - 1));
  const auto order = message.get<Order>();
  if (order == Order::step) {
    const std::vector<Slice> slices = read_slices(message);
    crossings_.read(message, tokens_in(slices));
    step(slices);
  } else if (order == Order::copy_slot) {
    const auto from = message.get<PageId>();
    copy_slot(from, message.get<PageId>());
  } else {
    stop();
  }
  return order != Order::stop;
}

std::vector<Slice> Stage::read_slices(Reader& message) {
  std::vector<Slice> slices(message.get<std::size_t>());
  if (sequences_.size() < slices.size()) sequences_.resize(slices.size());
  for (std::size_t index = 0; index < slices.size(); ++index) {
    Sequence& sequence = sequences_[index];
    slices[index] = {&sequence, message.get<std::int64_t>(), message.get<std::int64_t>()};
    sequence.tokens.resize(std::max(std::ssize(sequence.tokens), slices[index].stop));
    sequence.first_wanted = message.get<std::int64_t>();
    for (std::vector<PageId>& pages : sequence.pages) pages = message.get<std::vector<PageId>>();
  }
  return slices;
}

}  // namespace treadle::cluster
