#include <optional>
#include <string>

#include "base/fail.h"
#include "cli/command.h"
#include "cli/output.h"
#include "conformance/harness.h"
#include "conformance/selection.h"
#include "text/tokenizer/pattern.h"

namespace treadle::cli {
namespace {

using conformance::OutputFormat;

class OpsCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.choice("MODE", {"test"}, mode_, "test holds a device's kernels against the reference").required = true;
    options.text("-b,--device", "NAME", device_, "The device to test. Default: cpu");
    options.text("--isa", "NAME", device_options_.isa, "The CPU's instruction set. Default: the best").variable =
        "TREADLE_ISA";
    options.number("-t,--threads", device_options_.threads, {1, 1024}, "CPU threads").variable = "TREADLE_THREADS";
    options.text("-o,--ops", "LIST", selection_.ops, "Op names and whole cases as printed, separated by commas");
    options.value("-p,--params", "REGEX", "Only cases whose parameters hold a match", [this](const std::string& regex) {
      selection_.accepts_params = [pattern = Pattern::regex(regex)](std::string_view params) {
        return pattern.find(params).has_value();
      };
    });
    options.number("--sample", selection_.sample, {1}, "Only every Nth case of each op");
    options.number("--seed", seed_, {}, "Chooses the inputs. Default: 1");
    options.choice("--output", {"console", "csv", "sql"}, output_, "The form of the report");
  }

  int run() override {
    const conformance::Cases cases = conformance::select(conformance::all_cases(), selection_);
    Device& device = open_device(device_, device_options_);
    const conformance::Summary summary = run_tests(cases, device, {seed_, format(), repeat_command(), write_output});
    if (summary.failed > 0) fail<DeviceError>("{} disagrees with the reference: {}", device_, to_string(summary));
    if (!summary.succeeded()) fail<UnsupportedError>("nothing was checked: {}", to_string(summary));
    return 0;
  }

 private:
  OutputFormat format() const {
    if (output_ == "csv") return OutputFormat::csv;
    return output_ == "sql" ? OutputFormat::sql : OutputFormat::console;
  }

  std::string repeat_command() const {
    std::string command = "treadle ops test -b " + device_;
    if (!device_options_.isa.empty()) command += " --isa " + device_options_.isa;
    if (device_options_.threads > 0) command += fmt::format(" -t {}", device_options_.threads);
    return command + fmt::format(" --seed {} -o", seed_);
  }

  std::string mode_;
  std::string device_ = "cpu";
  DeviceOptions device_options_;
  conformance::Selection selection_;
  std::uint64_t seed_ = 1;
  std::string output_ = "console";
};

}  // namespace

std::unique_ptr<Command> make_ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace treadle::cli
