// Attention and its gradients in float64, one query at a time.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "ops/attention.h"

namespace treadle::ops {
namespace {

using Roles = AttentionRoles;
using Values = std::vector<double>;
using ByRole = std::array<Values, Roles::kRoles>;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// A query of one head and a key that it sees. Rows and elements are counted in row-major order.
struct Pair {
  std::int64_t key_row;
  std::int64_t map_element;
  std::int64_t table_row;
  double distance;
  /// The derivative of the soft cap.
  double cap_slope;
  double score;
};

using Pairs = std::vector<Pair>;

double dot(const Values& a, std::int64_t a_row, const Values& b, std::int64_t b_row, std::int64_t width) {
  return std::inner_product(a.begin() + a_row * width, a.begin() + (a_row + 1) * width, b.begin() + b_row * width, 0.0);
}

void add_row(Values& to, std::int64_t to_row, double factor, const Values& from, std::int64_t row, std::int64_t width) {
  for (std::int64_t i = 0; i < width; ++i) to[to_row * width + i] += factor * from[row * width + i];
}

void write_all(const HostView& output, const Values& values) {
  for (std::int64_t row = 0; row < output.rows() && output.width() > 0; ++row) {
    output.write(row, std::span(values).subspan(row * output.width(), output.width()));
  }
}

struct Softmax {
  explicit Softmax(const Pairs& pairs) {
    double top = std::numeric_limits<double>::lowest();
    for (const Pair& pair : pairs) top = std::max(top, pair.score);
    for (const Pair& pair : pairs) weights.push_back(std::exp(pair.score - top));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight = total == 0 ? 0 : weight / total;
    log_total = top + std::log(total);
  }

  Values weights;
  double log_total;
};

class Problem {
 public:
  Problem(const Attention& op, HostViews inputs) : op_(op) {
    std::vector<Shape> shapes;
    for (const HostView& input : inputs) shapes.push_back(input.shape());
    n = op.sizes(shapes);
    for (int role = 0; role < Roles::kRoles; ++role) {
      if (!has(role)) continue;
      const HostView& input = inputs[op.given.index(role)];
      if (input.shape().count() > 0) in.at(role) = input.read_all();
    }
    if (!has(Roles::kRelativeQueries)) in[Roles::kRelativeQueries].assign(n.batch * n.queries * n.heads, 1);
  }

  bool has(int role) const { return op_.given.has(role); }

  /// Calls visit(row of q, pairs) for each head of each query of each sequence.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for (std::int64_t index = 0; index < n.batch * n.sequences; ++index) {
      const Sequence sequence = sequence_at(index);
      for (std::int64_t query = sequence.first_query; query < sequence.end_query; ++query) {
        for (std::int64_t head = 0; head < n.heads; ++head) {
          const std::int64_t row = (sequence.batch * n.queries + query) * n.heads + head;
          visit(row, pairs_of(sequence, query, head, row));
        }
      }
    }
  }

  AttentionSizes n{};
  ByRole in;

 private:
  struct Sequence {
    std::int64_t batch;
    std::int64_t first_query;
    std::int64_t end_query;
    std::int64_t first_key;
    std::int64_t end_key;
  };

  Sequence sequence_at(std::int64_t index) const {
    const auto integer = [&](int role, std::int64_t at, std::int64_t otherwise) {
      return has(role) ? static_cast<std::int64_t>(in.at(role)[at]) : otherwise;
    };
    const std::int64_t own = index % n.sequences;
    Sequence sequence{index / n.sequences, integer(Roles::kQueryOffsets, own, 0),
                      integer(Roles::kQueryOffsets, own + 1, n.queries), integer(Roles::kKeyOffsets, own, 0),
                      integer(Roles::kKeyOffsets, own + 1, n.keys)};
    op_.require_span("query_offsets", sequence.first_query, sequence.end_query, n.queries);
    op_.require_span("key_offsets", sequence.first_key, sequence.end_key, n.keys);
    const std::int64_t room = sequence.end_key - sequence.first_key;
    const std::int64_t length = integer(Roles::kKeyLengths, index, room);
    op_.require_span("key_lengths", 0, length, room);
    sequence.end_key = sequence.first_key + length;
    return sequence;
  }

  std::int64_t table_row(std::int64_t query_position, std::int64_t key_position) const {
    std::int64_t offset = key_position - query_position;
    if (const std::int64_t width = op_.grid_width; width != 0) {
      const std::int64_t dx = key_position % width - (query_position % width + width) % width;
      offset = (offset - dx) / width * (2 * width - 1) + dx;
    }
    return std::clamp<std::int64_t>(op_.origin + offset, 0, n.table_rows - 1);
  }

  Pairs pairs_of(const Sequence& sequence, std::int64_t query, std::int64_t head, std::int64_t row) const {
    const std::int64_t position = sequence.end_key - sequence.first_key - (sequence.end_query - query);
    const std::int64_t plane = sequence.batch * n.heads + head;
    Pairs pairs;
    for (std::int64_t key = sequence.first_key; key < sequence.end_key; ++key) {
      const std::int64_t offset = key - sequence.first_key - position;
      if (offset < -op_.before || offset > op_.after) continue;
      if (has(Roles::kKeyMask) && in[Roles::kKeyMask][sequence.batch * n.keys + key] == 0) continue;
      Pair pair{.key_row = (sequence.batch * n.keys + key) * n.kv_heads + head / n.group,
                .map_element = (plane * n.queries + query) * n.keys + key,
                .distance = static_cast<double>(std::abs(offset)),
                .cap_slope = 1};
      pair.score = op_.scale * dot(in[Roles::kQueries], row, in[Roles::kKeys], pair.key_row, n.head_dim);
      if (op_.soft_cap != 0) {
        const double capped = std::tanh(pair.score / op_.soft_cap);
        pair.cap_slope = 1 - capped * capped;
        pair.score = op_.soft_cap * capped;
      }
      if (has(Roles::kBias)) pair.score += in[Roles::kBias][pair.map_element];
      if (has(Roles::kSlopes)) pair.score -= in[Roles::kSlopes][row] * pair.distance;
      if (has(Roles::kTable)) {
        pair.table_row = plane * n.table_rows + table_row(position, position + offset);
        pair.score += dot(in[Roles::kRelativeQueries], row, in[Roles::kTable], pair.table_row, n.table_width);
      }
      if (pair.score != kHidden) pairs.push_back(pair);
    }
    return pairs;
  }

  Attention op_;
};

/// The gradient of each of a row's scores. Adds the row's part of the values' gradient to `of_values`.
Values score_gradients(const Problem& problem, const Values& arrived, std::int64_t row, const Pairs& pairs,
                       Values& of_values) {
  Values gradients;
  if (!problem.has(Roles::kValues)) {
    for (const Pair& pair : pairs) gradients.push_back(arrived[pair.map_element]);
    return gradients;
  }
  const Values weights = Softmax(pairs).weights;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    gradients.push_back(dot(arrived, row, problem.in[Roles::kValues], pairs[i].key_row, problem.n.value_dim));
    add_row(of_values, pairs[i].key_row, weights[i], arrived, row, problem.n.value_dim);
  }
  const double mean = std::inner_product(weights.begin(), weights.end(), gradients.begin(), 0.0);
  for (std::size_t i = 0; i < pairs.size(); ++i) gradients[i] = weights[i] * (gradients[i] - mean);
  return gradients;
}

}  // namespace

void Attention::reference(HostViews inputs, HostViews outputs) const {
  const Problem problem(*this, inputs);
  if (!problem.has(Roles::kValues)) {
    Values scores(outputs[0].shape().count(), kHidden);
    problem.for_each_row([&](std::int64_t /*row*/, const Pairs& pairs) {
      for (const Pair& pair : pairs) scores[pair.map_element] = pair.score;
    });
    write_all(outputs[0], scores);
    return;
  }
  Values result(outputs[0].shape().count());
  Values log_totals(outputs[1].shape().count(), kHidden);
  problem.for_each_row([&](std::int64_t row, const Pairs& pairs) {
    const Softmax softmax(pairs);
    log_totals[row] = softmax.log_total;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      add_row(result, row, softmax.weights[i], problem.in[Roles::kValues], pairs[i].key_row, problem.n.value_dim);
    }
  });
  write_all(outputs[0], result);
  write_all(outputs[1], log_totals);
}

// The forward results are worked out again, so that their rounding does not enter.
void AttentionBackward::reference(HostViews inputs, HostViews outputs) const {
  const Problem problem(forward, inputs);
  const AttentionSizes& n = problem.n;
  const ByRole& in = problem.in;
  const HostView& gradient = inputs[forward.given.count()];
  const Values arrived = gradient.shape().count() > 0 ? gradient.read_all() : Values();
  ByRole out;
  for (int role = 0; role < Roles::kKeyMask; ++role) out.at(role).resize(in.at(role).size());

  problem.for_each_row([&](std::int64_t row, const Pairs& pairs) {
    const Values gradients = score_gradients(problem, arrived, row, pairs, out[Roles::kValues]);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const Pair& pair = pairs[i];
      const double of_product = gradients[i] * pair.cap_slope * forward.scale;
      add_row(out[Roles::kQueries], row, of_product, in[Roles::kKeys], pair.key_row, n.head_dim);
      add_row(out[Roles::kKeys], pair.key_row, of_product, in[Roles::kQueries], row, n.head_dim);
      if (problem.has(Roles::kBias)) out[Roles::kBias][pair.map_element] = gradients[i];
      if (problem.has(Roles::kSlopes)) out[Roles::kSlopes][row] -= gradients[i] * pair.distance;
      add_row(out[Roles::kTable], pair.table_row, gradients[i], in[Roles::kRelativeQueries], row, n.table_width);
      add_row(out[Roles::kRelativeQueries], row, gradients[i], in[Roles::kTable], pair.table_row, n.table_width);
    }
  });
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (wanted.has(role)) write_all(outputs[wanted.index(role)], out.at(role));
  }
}

}  // namespace treadle::ops
