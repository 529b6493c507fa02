#pragma once

// The frame of a plot, as an SVG document.

#include <string>
#include <string_view>

namespace treadle::cli {

inline constexpr std::string_view kColour = "#4a82b8";

/// From zero to a round number, in up to six steps of 1, 2 or 5 times a power of ten.
struct Axis {
  Axis(std::string_view title, double most);

  double share(double value) const { return value / (step * steps); }

  std::string_view title;
  double step = 1;
  int steps;
};

struct Chart {
  Axis across, up;

  /// Where a value lies in the picture.
  double x(double value) const;
  double y(double value) const;

  /// `marks` are SVG elements, which are drawn over the grid. `label` is valid UTF-8.
  std::string document(std::string_view title, std::string_view label, std::string_view marks) const;
};

}  // namespace treadle::cli
