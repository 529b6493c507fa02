#pragma once

// Metrics in Prometheus's text format. Any thread may call anything here.

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace treadle::server {

/// Names and values. A value may be any text, but each distinct one is kept for good: never use what a client chose.
using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

class Counter {
 public:
  void add(double amount = 1) { value_ += amount; }
  /// For a total that is counted elsewhere. It must not fall.
  void set_total(double total) { value_ = total; }
  double value() const { return value_; }

 private:
  std::atomic<double> value_ = 0;
};

class Gauge {
 public:
  void add(double amount) { value_ += amount; }
  void set(double value) { value_ = value; }
  double value() const { return value_; }

 private:
  std::atomic<double> value_ = 0;
};

class Histogram {
 public:
  /// The buckets' upper bounds, which are inclusive, finite and rising. One more bucket takes the rest.
  explicit Histogram(std::span<const double> bounds);

  void observe(double value);

 private:
  friend class Metrics;

  void write(std::string& text, std::string_view name, std::string_view labels) const;

  std::vector<double> bounds_;
  mutable std::mutex mutex_;
  std::vector<std::int64_t> counts_;
  double sum_ = 0;
};

/// Bounds in seconds, from a millisecond to five minutes.
std::span<const double> latency_bounds();

/// Makes a series when it is first asked for, and keeps it in place for as long as it lives itself. A name that
/// Prometheus would not take, or that is in use for another kind of metric, is a ValueError.
class Metrics {
 public:
  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  Counter& counter(std::string_view name, std::string_view help, const Labels& labels = {});
  Gauge& gauge(std::string_view name, std::string_view help, const Labels& labels = {});
  Histogram& histogram(std::string_view name, std::string_view help, const Labels& labels = {},
                       std::span<const double> bounds = latency_bounds());

  /// All of them, in order of name.
  std::string text() const;

 private:
  struct Family {
    std::string_view type;
    std::string help;
    /// By their labels, as those are written between the braces.
    std::map<std::string, std::variant<Counter, Gauge, Histogram>> series;
  };

  template <class Kind, class... Args>
  Kind& series(std::string_view type, std::string_view name, std::string_view help, const Labels& labels, Args... args);

  mutable std::mutex mutex_;
  std::map<std::string, Family> families_;
};

}  // namespace treadle::server
