#include "cli/load/plots.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"

namespace treadle::cli::load {
namespace {

constexpr double kWidth = 560, kHeight = 340;
constexpr double kLeft = 70, kRight = 535, kTop = 44, kBottom = 290;
constexpr std::string_view kColour = "#4a82b8";

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

/// From zero to a round number, in up to six steps of 1, 2 or 5 times a power of ten.
struct Axis {
  Axis(std::string_view title, double most) : title(title) {
    if (most <= 0) most = 1;
    const double power = std::pow(10, std::floor(std::log10(most / 6)));
    for (const double factor : {10, 5, 2, 1}) {
      if (most <= 6 * factor * power) step = factor * power;
    }
    steps = static_cast<int>(std::ceil(most / step));
  }

  double share(double value) const { return value / (step * steps); }

  std::string_view title;
  double step = 1;
  int steps;
};

struct Chart {
  Axis across, up;

  double x(double value) const { return std::lerp(kLeft, kRight, across.share(value)); }
  double y(double value) const { return std::lerp(kBottom, kTop, up.share(value)); }

  std::string document(std::string_view title, std::string_view label, std::string_view marks) const {
    const std::string heading = escape_xml(fmt::format("{}: {}", title, label));
    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="13" text-anchor="middle">
<title>{2}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="22" text-anchor="start" font-weight="bold">{2}</text>
<text x="{3}" y="{4}">{5}</text>
<text transform='rotate(-90)' x="{6}" y="18">{7}</text>
)",
        kWidth, kHeight, heading, (kLeft + kRight) / 2, kHeight - 10, across.title, -(kTop + kBottom) / 2, up.title);
    for (int i = 0; i <= across.steps; ++i) {
      svg +=
          fmt::format(R"(<path d="M{0:.1f} {1}V{2}" stroke="#ddd"/><text class="x" x="{0:.1f}" y="{3}">{4:g}</text>)",
                      x(i * across.step), kTop, kBottom, kBottom + 18, i * across.step) +
          '\n';
    }
    for (int i = 0; i <= up.steps; ++i) {
      svg += fmt::format(R"(<path d="M{1} {0:.1f}H{2}" stroke="#ddd"/>)"
                         R"(<text class="y" x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
                         y(i * up.step), kLeft, kRight, kLeft - 8, i * up.step) +
             '\n';
    }
    return fmt::format("{}{}</svg>\n", svg, marks);
  }
};

}  // namespace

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
      fmt::format(R"(<path class="rate" d="M{0} {1}{2}V{1}" stroke="{3}" fill="{3}" fill-opacity="0.3"/>)", kLeft,
                  kBottom, outline, kColour);
  return chart.document("Generated tokens", label, area + '\n');
}

}  // namespace treadle::cli::load
