// `ops test --model`, `ops perf --model` and strict mode, on every small model and on devices with planted faults.

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "conformance/nodes/model_harness.h"
#include "conformance/strict/strict_device.h"
#include "engine/fixture_models.h"
#include "engine/trial_steps.h"
#include "formats/format.h"
#include "support/partial_device.h"

namespace treadle::test {
namespace {

using conformance::OutputFormat;
using conformance::Summary;
using Record = std::map<std::string, std::string>;

Device& one_thread() { return open_device("cpu", {.threads = 1}); }

std::vector<std::string> fields_of(std::string_view line) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == ',' && !is_quoted) {
      fields.emplace_back();
    } else if (letter != '\n') {
      fields.back() += letter;
    }
  }
  return fields;
}

/// A report in CSV, which comes line by line.
struct Table {
  std::vector<std::string> columns;
  std::vector<Record> records;

  conformance::RunOptions options() {
    const auto write = [this](std::string_view line) {
      const std::vector<std::string> fields = fields_of(line);
      if (columns.empty()) return static_cast<void>(columns = fields);
      records.emplace_back();
      for (std::size_t i = 0; i < fields.size(); ++i) records.back()[columns.at(i)] = fields[i];
    };
    return {.format = OutputFormat::csv, .repeat_command = "by case", .write = write, .timing = {.seconds = 0}};
  }
};

conformance::ModelRun model_run(const std::function<Checkpoint()>& open, const EngineOptions& options) {
  const auto load = [=](Device& device, Device& fallback) {
    Devices devices(device);
    devices.host = &fallback;
    return trial_steps(open(), devices, options, 5, 1);
  };
  return {load, &one_thread(), "by model"};
}

conformance::ModelRun model_run(const std::string& name, const EngineOptions& options = {}) {
  return model_run([=] { return Checkpoint(small_model(name)); }, options);
}

std::string case_of(const Record& record) { return record.at("op") + "(" + record.at("params") + ")"; }
Summary run_case(const Record& record, Device& device) {
  return run_node_case(case_of(record), device, Table().options());
}

/// The CPU, but for a change to each element of the first result of one op. "pack" stands for the copies that do.
class WrongDevice final : public conformance::ForwardingDevice {
 public:
  using Change = std::function<void(std::span<float> values, const Launch& launch)>;

  WrongDevice(std::string op, Change change)
      : ForwardingDevice(one_thread()), op_(std::move(op)), change_(std::move(change)) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    const bool is_copy = spec.op.name() == "copy";
    const std::string_view op = is_copy && spec.outputs[0].packed ? "pack" : spec.op.name();
    const bool unpacks = is_copy && spec.inputs[0].packed;
    return std::make_unique<Changed>(spec, op == op_ && !unpacks ? change_ : nullptr);
  }

 private:
  struct Changed final : HostKernel {
    Changed(const NodeSpec& spec, Change how)
        : inner(one_thread().prepare(spec)), output(spec.outputs[0]), change(std::move(how)) {}

    std::int64_t scratch_bytes() const override { return inner->scratch_bytes(); }

    void launch(const Launch& launch) const override {
      Launch own = launch;
      own.kernel = inner.get();
      one_thread().run({&own, 1});
      if (!change) return;
      std::vector<float> values(extent_bytes(output) / block_bytes(output.dtype));
      format_of(output.dtype).decode(launch.outputs[0].host(), values.data(), std::ssize(values));
      change(values, launch);
      format_of(output.dtype).encode(values.data(), launch.outputs[0].host(), std::ssize(values));
    }

    std::unique_ptr<Kernel> inner;
    Layout output;
    Change change;
  };

  std::string op_;
  Change change_;
};

void one_percent_more(std::span<float> values, const Launch& /*launch*/) {
  for (float& value : values) value *= 1.01F;
}

TEST(ModelNodes, EveryNodeOfEveryModelPassesAndAnErrorOfOnePercentInAnyOpIsNamed) {
  std::set<std::string> planted;
  const auto all = fixture_models({Structure::decoder, Structure::encoder, Structure::encoder_decoder});
  for (const Execution execution : {Execution::fused, Execution::unfused}) {
    for (const std::string& name : all) {
      conformance::ModelRun model = model_run(name, {.execution = execution});
      model.sample = execution == Execution::fused ? 1 : 1000;
      Table sound;
      test_model(model, one_thread(), sound.options());
      ASSERT_GT(sound.records.size(), 5) << name;
      for (const Record& node : sound.records) {
        ASSERT_EQ(node.at("status"), "ok") << name << ": " << case_of(node) << ": " << node.at("reason");
        if (!planted.insert(node.at("op")).second) continue;

        SCOPED_TRACE(name + ": " + case_of(node));
        WrongDevice wrong(node.at("op"), one_percent_more);
        Table table;
        ASSERT_EQ(test_model(model, wrong, table.options()).failed, 1);
        const Record& last = table.records.back();
        EXPECT_EQ(last.at("op"), node.at("op"));
        EXPECT_EQ(last.at("repeat"), "by case '" + case_of(last) + "'");
        EXPECT_EQ(run_case(last, wrong).failed, 1);
        EXPECT_EQ(run_case(last, one_thread()).passed, 1);
      }
    }
  }
  for (const char* op : {"rope", "rope_write_cache", "fused_linear", "attention", "expert_linear", "slot_scan"}) {
    EXPECT_TRUE(planted.contains(op)) << op;
  }
}

TEST(ModelNodes, RoundingToEightBitsIsNoAlarm) {
  Table table;
  const auto open = [] { return random_model("llama", DType::q4_0).open(); };
  const Summary summary =
      test_model(model_run(open, {.memory = {.kv_type = DType::q8_0}}), one_thread(), table.options());
  EXPECT_EQ(summary.passed, table.records.size()) << table.records.back().at("reason");
  EXPECT_TRUE(std::ranges::any_of(table.records, [](const Record& node) {
    return node.at("op") == "fused_linear" && std::stod(node.at("tolerance_used")) > 0.01;
  }));
}

TEST(ModelNodes, AnErrorInAWideProductOfBlockWeightsIsNotTakenForRounding) {
  const Record node{{"op", "linear"}, {"params", "{};f32[2,4096];q4_0[8,4096]/packed"}};
  WrongDevice wrong("linear", one_percent_more);
  EXPECT_EQ(run_case(node, wrong).failed, 1);
  EXPECT_EQ(run_case(node, one_thread()).passed, 1);
}

TEST(ModelNodes, AFaultThatNeedsTheModelsValuesIsPlacedAndSaysSo) {
  // Only that of the second layer is wrong.
  int launches = 0;
  WrongDevice wrong("rope", [&](std::span<float> values, const Launch& launch) {
    if (++launches == 2) one_percent_more(values, launch);
  });
  Table table;
  EXPECT_EQ(test_model(model_run("llama"), wrong, table.options()).failed, 1);
  const Record& last = table.records.back();
  EXPECT_EQ(last.at("step"), "prompt");
  EXPECT_TRUE(last.at("place").starts_with("after blk.1.attn_")) << last.at("place");
  EXPECT_EQ(last.at("repeat"), "by model");
  EXPECT_NE(last.at("reason").find("passes with random values"), std::string::npos);
}

TEST(ModelNodes, WrongPackingIsToldFromAWrongReader) {
  for (const std::string op : {"pack", "take_rows"}) {
    WrongDevice wrong(op, one_percent_more);
    Table table;
    EXPECT_EQ(test_model(model_run("llama"), wrong, table.options()).failed, 1);
    EXPECT_EQ(table.records.back().at("op"), "take_rows");
    EXPECT_EQ(table.records.back().at("reason").find("may be in copy") != std::string::npos, op == "pack");
  }
}

TEST(ModelNodes, WhatFallsBackIsNoPass) {
  PartialDevice partial({"rope"}, one_thread());
  Table table;
  const Summary summary = test_model(model_run("llama"), partial, table.options());
  EXPECT_TRUE(summary.succeeded());
  EXPECT_EQ(summary.unsupported, 2 * Checkpoint(small_model("llama")).config().layers);
  for (const Record& node : table.records) {
    EXPECT_EQ(node.at("reason"), node.at("op") == "rope" ? "it falls back to the CPU: it was told not to" : "");
  }
}

TEST(ModelProfile, RanksEachStepAndChargesTransfersToWhatFellBack) {
  const Checkpoint checkpoint(small_model("llama"));
  const ModelConfig& config = checkpoint.config();
  PartialDevice partial({"rope"}, one_thread());
  Table table;
  profile_model(model_run("llama"), partial, table.options());

  std::map<std::string, std::vector<double>> shares;
  std::map<std::string, std::int64_t> of_rope;
  for (const Record& kind : table.records) {
    shares[kind.at("step")].push_back(std::stod(kind.at("share")));
    const bool is_rope = kind.at("op") == "rope";
    EXPECT_EQ(kind.at("reason"), is_rope ? "it was told not to" : "");
    EXPECT_EQ(kind.at("transfers") != "0", is_rope);
    if (!is_rope || kind.at("step") != "decoding") continue;
    for (const char* column : {"count", "transfer_bytes"}) of_rope[column] += std::stoll(kind.at(column));
  }
  ASSERT_EQ(shares.size(), 2);
  for (const auto& [step, ranked] : shares) {
    EXPECT_TRUE(std::ranges::is_sorted(ranked, std::greater()));
    EXPECT_NEAR(std::accumulate(ranked.begin(), ranked.end(), 0.0), 1, 1e-2);
  }
  EXPECT_EQ(of_rope["count"], config.layers);
  // Each layer's queries go there and back. The table and the count of live rows go there.
  EXPECT_GT(of_rope["transfer_bytes"], config.layers * 2 * config.heads * config.head_dim * 4);
}

TEST(StrictModel, GivesTheBitsOfTheBareDevice) {
  PartialDevice recording({"rope"}, one_thread());
  conformance::StrictDevice strict(recording);
  const std::vector<TokenId> tokens = random_tokens(7, 1);
  for (const char* name : {"llama", "mamba", "qwen3_5-moe", "gemma4-everything"}) {
    const auto logits_on = [&](Device& device) {
      Devices devices(device);
      devices.host = &one_thread();
      Engine engine(Checkpoint(small_model(name)), devices, {.memory = {.context = 32}, .chunk = 4});
      return sequence_logits(engine, tokens, 0);
    };
    EXPECT_EQ(logits_on(strict), logits_on(one_thread())) << name;
  }
}

}  // namespace
}  // namespace treadle::test
