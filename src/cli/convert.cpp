#include "models/convert.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/sizes.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "formats/format.h"

namespace treadle::cli {
namespace {

struct Total {
  std::int64_t tensors = 0;
  std::int64_t weights = 0;
  std::int64_t bytes = 0;

  void add(const Conversion::Item& item) {
    ++tensors;
    weights += item.source->spec.shape.count();
    bytes += stored_bytes(item.dtype, item.source->spec.shape.count());
  }

  void print_row(std::string_view label) const {
    print("{:<8}{:>8}{:>12}{:>17.2f}\n", label, tensors, format_bytes(bytes),
          8 * static_cast<double>(bytes) / static_cast<double>(weights));
  }
};

void print_plan(const Conversion& conversion) {
  Total all;
  std::map<DType, Total> by_type;
  std::map<std::tuple<std::int64_t, DType, DType>, int> fallbacks;
  for (const Conversion::Item& item : conversion.items()) {
    all.add(item);
    by_type[item.dtype].add(item);
    if (item.dtype != item.wanted) ++fallbacks[{item.source->spec.shape[1], item.wanted, item.dtype}];
  }
  print("{:<8}{:>8}{:>12}{:>17}\n", "type", "tensors", "size", "bits per weight");
  for (const auto& [dtype, total] : by_type) total.print_row(name(dtype));
  all.print_row("all");
  for (const auto& [fallback, count] : fallbacks) {
    const auto& [row_length, wanted, dtype] = fallback;
    print("{} in place of {} for {} tensor{}: rows of {} are no multiple of {}\n", name(dtype), name(wanted), count,
          count == 1 ? "" : "s", row_length, block_size(wanted));
  }
}

void warn_of_second_rounding(const Conversion& conversion) {
  const auto count = std::ranges::count_if(conversion.items(), [](const Conversion::Item& item) {
    return is_quantized(item.source->dtype) && is_quantized(item.dtype) && item.dtype != item.source->dtype;
  });
  if (count > 0)
    log(LogLevel::warning, "{} tensors are quantised already. The float model would give a better result.", count);
}

/// The last part of a path or of a hub name.
std::string model_name(const std::string& model) {
  std::error_code unknown;
  const std::filesystem::path path = std::filesystem::absolute(model, unknown).lexically_normal();
  const std::filesystem::path last = (path.has_filename() ? path : path.parent_path()).filename();
  return (last.extension() == ".gguf" ? last.stem() : last).string();
}

class Convert final : public Command {
 public:
  void declare(Options& options) override {
    options.argument("MODEL", model_, kModelHelp);
    options.argument("OUT", output_, "The GGUF file to write");
    options.parsed("--type", "TYPE", recipe_, find_recipe, recipe_names()).required = true;
    options.text("--lora", "ADAPTER", adapter_, fmt::format("{}. It is merged", kAdapterHelp));
    options.flag("--pure", pure_, "Give every matrix the main type, and none more bits");
    options.flag("--dry-run", dry_run_, "Show the types and sizes, and write nothing");
    options.number("-t,--threads", device_.threads, {1, 1024}, "Default: the cores that are to be had").variable =
        "TREADLE_THREADS";
  }

  int run() override {
    recipe_.pure = pure_;
    if (!adapter_) warn_of_unread_adapter("--lora");
    const Checkpoint checkpoint = open_checkpoint(model_, adapter_);
    const Conversion conversion(checkpoint, recipe_, output_, model_name(model_));
    try {
      print_plan(conversion);
    } catch (const OutputClosed&) {
      // Ending here would report success with no file written.
      log(LogLevel::debug, "nobody reads the plan");
    }
    warn_of_second_rounding(conversion);
    ProgressBar bar;
    if (!dry_run_) conversion.write(open_device("cpu", device_), bar.callback());
    return 0;
  }

 private:
  std::string model_;
  std::string output_;
  std::optional<std::string> adapter_;
  Recipe recipe_;
  bool pure_ = false;
  bool dry_run_ = false;
  DeviceOptions device_;
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace treadle::cli
