#include "server/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "base/files.h"
#include "base/text_encoding.h"

namespace treadle::server {
namespace {

/// A metric's name may also hold colons.
void check_name(std::string_view name, std::string_view also_allowed) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) ||
           also_allowed.find(c) != std::string_view::npos;
  };
  if (name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, is_allowed)) {
    fail<ValueError>("'{}' cannot be the name of a metric or a label", printable(name));
  }
}

/// Puts a backslash before each of `special`, and makes the text one line of valid UTF-8.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) {
      result += "\uFFFD";
    } else if (text[0] == '\n') {
      result += "\\n";
    } else {
      if (special.find(text[0]) != std::string_view::npos) result += '\\';
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string label_text(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    check_name(name, "");
    text += fmt::format("{}{}=\"{}\"", text.empty() ? "" : ",", name, escaped(value, "\\\""));
  }
  return text;
}

std::string number_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

void write_sample(std::string& text, std::string_view name, std::string_view labels, double value) {
  text += name;
  if (!labels.empty()) text += fmt::format("{{{}}}", labels);
  text += fmt::format(" {}\n", number_text(value));
}

}  // namespace

Histogram::Histogram(std::span<const double> bounds)
    : bounds_(bounds.begin(), bounds.end()), counts_(bounds.size() + 1) {
  if (!std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end()) {
    fail<ValueError>("a histogram's bounds must be finite and rising");
  }
}

void Histogram::observe(double value) {
  const auto bucket = std::ranges::partition_point(bounds_, [&](double bound) { return !(value <= bound); });
  const std::lock_guard lock(mutex_);
  ++counts_[bucket - bounds_.begin()];
  sum_ += value;
}

void Histogram::write(std::string& text, std::string_view name, std::string_view labels) const {
  const std::lock_guard lock(mutex_);
  double count = 0;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    count += static_cast<double>(counts_[i]);
    const std::string bound = number_text(i < bounds_.size() ? bounds_[i] : INFINITY);
    write_sample(text, fmt::format("{}_bucket", name),
                 fmt::format("{}{}le=\"{}\"", labels, labels.empty() ? "" : ",", bound), count);
  }
  write_sample(text, fmt::format("{}_sum", name), labels, sum_);
  write_sample(text, fmt::format("{}_count", name), labels, count);
}

std::span<const double> latency_bounds() {
  static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,   0.25, 0.5,
                                      1.0,   2.5,    5.0,   10.0, 30.0,  60.0, 120.0, 300.0};
  return kBounds;
}

template <class Kind, class... Args>
Kind& Metrics::series(std::string_view type, std::string_view name, std::string_view help, const Labels& labels,
                      Args... args) {
  check_name(name, ":");
  std::string key = label_text(labels);
  const std::lock_guard lock(mutex_);
  Family& family = families_[std::string(name)];
  if (family.series.empty()) {
    family.type = type;
    family.help = escaped(help, "\\");
  }
  if (family.type != type) fail<ValueError>("the metric {} is a {}, not a {}", name, family.type, type);
  return std::get<Kind>(family.series.try_emplace(std::move(key), std::in_place_type<Kind>, args...).first->second);
}

Counter& Metrics::counter(std::string_view name, std::string_view help, const Labels& labels) {
  return series<Counter>("counter", name, help, labels);
}

Gauge& Metrics::gauge(std::string_view name, std::string_view help, const Labels& labels) {
  return series<Gauge>("gauge", name, help, labels);
}

Histogram& Metrics::histogram(std::string_view name, std::string_view help, const Labels& labels,
                              std::span<const double> bounds) {
  return series<Histogram>("histogram", name, help, labels, bounds);
}

std::string Metrics::text() const {
  std::string text;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, family] : families_) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.help, family.type);
    for (const auto& [labels, series] : family.series) {
      if (const auto* counter = std::get_if<Counter>(&series)) write_sample(text, name, labels, counter->value());
      if (const auto* gauge = std::get_if<Gauge>(&series)) write_sample(text, name, labels, gauge->value());
      if (const auto* histogram = std::get_if<Histogram>(&series)) histogram->write(text, name, labels);
    }
  }
  return text;
}

}  // namespace treadle::server
