#include "cli/chart.h"

#include <fmt/core.h>

#include <cmath>

#include "base/files.h"

namespace treadle::cli {
namespace {

constexpr double kWidth = 560, kHeight = 340;
constexpr double kLeft = 70, kRight = 535, kTop = 44, kBottom = 290;

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

Axis::Axis(std::string_view title, double most) : title(title) {
  if (most <= 0) most = 1;
  const double power = std::pow(10, std::floor(std::log10(most / 6)));
  for (const double factor : {10, 5, 2, 1}) {
    if (most <= 6 * factor * power) step = factor * power;
  }
  steps = static_cast<int>(std::ceil(most / step));
}

double Chart::x(double value) const { return std::lerp(kLeft, kRight, across.share(value)); }
double Chart::y(double value) const { return std::lerp(kBottom, kTop, up.share(value)); }

std::string Chart::document(std::string_view title, std::string_view label, std::string_view marks) const {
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
    svg += fmt::format(R"(<path d="M{0:.1f} {1}V{2}" stroke="#ddd"/><text class="x" x="{0:.1f}" y="{3}">{4:g}</text>)",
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

}  // namespace treadle::cli
