#include "compile/plan_dump.h"

#include <fmt/core.h>

#include <array>
#include <map>

namespace treadle {
namespace {

constexpr std::array kColours = {"lightblue", "palegreen", "khaki", "plum", "lightsalmon", "lightgrey"};

/// Describing a device is slow, so each is asked once.
class Legend {
 public:
  std::string whereabouts(const Plan::Step& step) {
    if (step.source != nullptr) return fmt::format("from {} to {}", entry(*step.source).name, entry(*step.device).name);
    return fmt::format("on {}{}{}", entry(*step.device).name, step.reason.empty() ? "" : ", since ", step.reason);
  }

  const char* colour(const Device& device) { return entry(device).colour; }

 private:
  struct Entry {
    std::string name;
    const char* colour;
  };

  const Entry& entry(const Device& device) {
    if (!entries_.contains(&device)) {
      entries_.emplace(&device, Entry{device.describe().name, kColours[entries_.size() % kColours.size()]});
    }
    return entries_.at(&device);
  }

  std::map<const Device*, Entry> entries_;
};

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result;
}

}  // namespace

std::string to_text(const Plan& plan) {
  Legend legend;
  std::string text;
  for (const Plan::Step& step : plan.steps) {
    text += fmt::format("{} {}\n", to_string(step.spec), legend.whereabouts(step));
  }
  return text;
}

std::string to_graphviz(const Plan& plan) {
  Legend legend;
  std::string text = "digraph plan {\n  node [shape=box, style=filled];\n";
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const Plan::Step& step = plan.steps[index];
    std::string label(step.spec.op.name());
    for (const Layout& output : step.spec.outputs) label += " " + to_string(output);
    const char* colour = legend.colour(*step.device);
    text += fmt::format("  s{} [label=\"{}\\n{}\", fillcolor={}{}{}];\n", index, label,
                        escaped(legend.whereabouts(step)), colour, step.source != nullptr ? ", shape=ellipse" : "",
                        step.reason.empty() ? "" : ", color=red, penwidth=2");
    for (const std::size_t producer : step.producers) text += fmt::format("  s{} -> s{};\n", producer, index);
  }
  return text + "}\n";
}

}  // namespace treadle
