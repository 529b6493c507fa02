// The expected text follows Prometheus's "Exposition formats", version 0.0.4.

#include "server/metrics.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <thread>
#include <vector>

#include "treadle/error.h"

namespace treadle::server {
namespace {

TEST(Metrics, GroupsSeriesUnderOneHeading) {
  Metrics metrics;
  metrics.counter("b_total", "Things.", {{"model", "y"}}).add(12345678901.0);
  metrics.gauge("a", "Level.").set(-INFINITY);
  metrics.counter("b_total", "Things.", {{"model", "x"}}).add();
  metrics.counter("b_total", "Things.", {{"model", "x"}}).add(0.5);
  EXPECT_EQ(metrics.text(), R"(# HELP a Level.
# TYPE a gauge
a -Inf
# HELP b_total Things.
# TYPE b_total counter
b_total{model="x"} 1.5
b_total{model="y"} 12345678901
)");
}

TEST(Metrics, BucketsAreCumulativeAndIncludeTheirBound) {
  Metrics metrics;
  Histogram& histogram = metrics.histogram("t", "Time.", {{"model", "x"}}, std::array{0.5, 2.0});
  for (const double value : {0.25, 0.5, 1.0, 8.0}) histogram.observe(value);
  EXPECT_EQ(metrics.text(), R"(# HELP t Time.
# TYPE t histogram
t_bucket{model="x",le="0.5"} 2
t_bucket{model="x",le="2"} 3
t_bucket{model="x",le="+Inf"} 4
t_sum{model="x"} 9.75
t_count{model="x"} 4
)");
}

TEST(Metrics, TextStaysText) {
  Metrics metrics;
  metrics.gauge("a", "\"One\"\\\nline", {{"model", "\"} 1\nb\\é\xF0\x9F"}});
  EXPECT_EQ(metrics.text(),
            "# HELP a \"One\"\\\\\\nline\n# TYPE a gauge\na{model=\"\\\"} 1\\nb\\\\é\uFFFD\uFFFD\"} 0\n");
}

TEST(Metrics, RefusesWhatPrometheusWouldNotRead) {
  Metrics metrics;
  metrics.gauge("llamacpp:a", "");
  EXPECT_THROW(metrics.counter("llamacpp:a", ""), ValueError);
  EXPECT_THROW(metrics.counter("1a", ""), ValueError);
  EXPECT_THROW(metrics.counter("b", "", {{"c:d", ""}}), ValueError);
  EXPECT_THROW(metrics.histogram("b", "", {}, std::array{1.0, 1.0}), ValueError);
}

TEST(Metrics, ThreadsLoseNoCount) {
  Metrics metrics;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int i = 0; i < 1000; ++i) {
        metrics.counter("a", "").add();
        metrics.histogram("b", "").observe(1);
        if (i % 100 == 0) metrics.text();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(metrics.counter("a", "").value(), 4000);
  EXPECT_TRUE(metrics.text().ends_with("b_sum 4000\nb_count 4000\n"));
}

}  // namespace
}  // namespace treadle::server
