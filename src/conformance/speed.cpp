#include "conformance/speed.h"

#include <algorithm>
#include <array>
#include <optional>

#include "conformance/operands.h"
#include "conformance/timing.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "treadle/error.h"

namespace treadle::conformance {
namespace {

using ops::Resource;

/// Without the results that lie in an input, which a program would copy out.
TensorFunction with_new_results_only(const TensorFunction& function) {
  return [function](std::span<const Tensor> inputs) {
    std::vector<Tensor> results = function(inputs);
    std::erase_if(results, [&](const Tensor& result) {
      return std::ranges::any_of(inputs, [&](const Tensor& in) { return in.data().buffer == result.data().buffer; });
    });
    return results;
  };
}

/// Neither the gaps nor the repeats of a view count.
std::int64_t bytes_in(std::span<const Tensor> tensors) {
  std::int64_t bytes = 0;
  for (const Tensor& x : tensors) bytes += std::min(stored_bytes(x.dtype(), x.count()), extent_bytes(x.data().layout));
  return bytes;
}

/// The fastest arithmetic that a kernel could use on these operands.
Resource arithmetic_for(std::span<const Tensor> operands) {
  Resource fastest = Resource::f32_macs;
  for (const Tensor& x : operands) {
    if (x.dtype() == DType::q8_0 || (x.dtype() == DType::i8 && x.is_packed())) {
      fastest = Resource::int8_macs;
    } else if (is_quantized(x.dtype())) {
      return Resource::int4_macs;
    }
  }
  return fastest;
}

std::string_view name(Resource resource) {
  constexpr std::array kNames = {"memory", "f32", "int8", "int4"};
  return kNames.at(static_cast<std::size_t>(resource));
}

}  // namespace

Speed Stopwatch::time(const Case& test_case, std::uint64_t seed) {
  const TensorFunction function = with_new_results_only(test_case.function);
  const std::vector<Tensor> inputs = place(draw_operands(test_case, seed), *device_);
  std::optional<Program> program;
  if (!options_.eager) program.emplace(function, inputs, CompileOptions{.fallback = nullptr});
  std::vector<Tensor> results = program ? program->run(inputs) : function(inputs);
  const std::int64_t bytes = bytes_in(inputs) + bytes_in(results);
  if (!program) results.clear();

  const auto call = [&] { program ? program->run_into(inputs, results) : static_cast<void>(function(inputs)); };
  const std::vector<double> samples = time_calls(*device_, call, options_.seconds);
  const double seconds = samples[samples.size() / 2];
  Speed speed{seconds, static_cast<double>(bytes) / seconds, test_case.flops / seconds};

  try {
    const Resource arithmetic = arithmetic_for(inputs);
    const double reading = speed.bytes_per_second / ceilings_.bytes_per_second(bytes);
    const double computing =
        test_case.flops > 0 ? speed.flops_per_second / 2 / ceilings_.macs_per_second(arithmetic) : 0;
    speed.ceiling_share = std::max(reading, computing);
    speed.bound = name(computing > reading ? arithmetic : Resource::bytes);
  } catch (const UnsupportedError&) {
    speed.bound = {};
  }
  return speed;
}

}  // namespace treadle::conformance
