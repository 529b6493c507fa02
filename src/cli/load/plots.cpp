#include "cli/load/plots.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/chart.h"

namespace treadle::cli::load {
std::string first_token_plot(std::span<const Outcome> outcomes, std::string_view label) {
  std::vector<std::pair<double, double>> points;
  double longest = 0, slowest = 0;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.finished()) continue;
    const auto [tokens, seconds] = points.emplace_back(outcome.prompt_tokens, outcome.first_token_seconds());
    longest = std::max(longest, tokens);
    slowest = std::max(slowest, seconds);
  }
  const Chart chart{{"Tokens in the prompt", longest}, {"Seconds", slowest}};
  std::string dots;
  for (const auto& [tokens, seconds] : points) {
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}" opacity="0.7"/>)", chart.x(tokens),
                        chart.y(seconds), kColour) +
            '\n';
  }
  return chart.document("Time to the first token", label, dots);
}

std::string token_rate_plot(std::span<const Outcome> outcomes, const Summary& summary, std::string_view label) {
  // A part with only a few tokens would show nothing but their spacing.
  const std::int64_t parts = std::clamp<std::int64_t>(summary.generated_tokens / 16, 1, 60);
  const std::vector<double> rates = token_rates(outcomes, summary.seconds, parts);
  const Chart chart{{"Seconds", summary.seconds}, {"Tokens per second", std::ranges::max(rates)}};
  std::string outline;
  for (std::int64_t i = 0; i < parts; ++i) {
    const double end = summary.seconds * static_cast<double>(i + 1) / static_cast<double>(parts);
    outline += fmt::format("V{:.1f}H{:.1f}", chart.y(rates[i]), chart.x(end));
  }
  const std::string area =
      fmt::format(R"(<path class="rate" d="M{0} {1}{2}V{1}" stroke="{3}" fill="{3}" fill-opacity="0.3"/>)", chart.x(0),
                  chart.y(0), outline, kColour);
  return chart.document("Generated tokens", label, area + '\n');
}

}  // namespace treadle::cli::load
