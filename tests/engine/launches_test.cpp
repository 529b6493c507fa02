// What a model's step compiles to.

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "conformance/forwarding_device.h"
#include "engine/generation.h"
#include "engine/random_model.h"

namespace treadle::test {
namespace {

/// Notes the op of each launch.
class LoggingDevice final : public conformance::ForwardingDevice {
 public:
  LoggingDevice() : ForwardingDevice(cpu()) {}

  std::string take_log() { return std::exchange(log_, {}); }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return std::make_unique<Logged>(*this, spec); }

 private:
  class Logged final : public HostKernel {
   public:
    Logged(LoggingDevice& device, const NodeSpec& spec)
        : device_(&device), op_(spec.op.name()), inner_(device.inner().prepare(spec)) {}

    std::int64_t scratch_bytes() const override { return inner_->scratch_bytes(); }

    void launch(const Launch& launch) const override {
      device_->log_ += op_ + " ";
      Launch inner = launch;
      inner.kernel = inner_.get();
      device_->inner().run({&inner, 1});
    }

   private:
    LoggingDevice* device_;
    std::string op_;
    std::unique_ptr<Kernel> inner_;
  };

  std::string log_;
};

std::string decoding_launches(std::string_view family, std::int64_t sequences) {
  LoggingDevice device;
  Engine engine(random_model(family, DType::q8_0).open(), device, {.memory = {.sequences = sequences}});
  std::vector<Generation> generations;
  for (std::int64_t i = 0; i < sequences; ++i) {
    generations.emplace_back(engine.scheduler(), GenerationRequest{.prompt = random_tokens(3, 1)}, std::nullopt);
  }
  engine.step();
  for (std::int64_t row = 0; row < sequences; ++row) generations[row].accept(engine.logits(row));
  device.take_log();
  engine.step();
  return device.take_log();
}

TEST(Launches, OfADecodingStep) {
  const std::string rest = "rope rope_write_cache paged_attention fused_linear fused_linear fused_linear ";
  const auto model = [](const std::string& layer) { return "rope_table take_rows " + layer + layer + "fused_linear "; };
  // Three sequences leave a dead row in their bucket.
  for (const std::int64_t sequences : {1, 3}) {
    EXPECT_EQ(decoding_launches("llama", sequences), model("fused_linear " + rest));
    EXPECT_EQ(decoding_launches("qwen3", sequences), model("fused_linear affine_norm affine_norm " + rest));
  }
}

}  // namespace
}  // namespace treadle::test
