#include "operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "rows.h"

namespace mock {
namespace {

/// A task that calls `work` with the index of each row of `y`.
template <class Work>
Task for_each_row(const Tensor& y, const Work& work) {
  return [rows = row_count(y), work] {
    for (std::int64_t row = 0; row < rows; ++row) work(row);
    return Status::ok;
  };
}

float combine(Arithmetic arithmetic, float a, float b) {
  if (arithmetic == Arithmetic::add) return a + b;
  if (arithmetic == Arithmetic::subtract) return a - b;
  return arithmetic == Arithmetic::multiply ? a * b : a / b;
}

/// The share of x that an activation lets pass.
double opening(Activation activation, double x) {
  if (activation == Activation::silu) return 1 / (1 + std::exp(-x));
  if (activation == Activation::gelu) return (1 + std::erf(x / std::numbers::sqrt2)) / 2;
  return (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

/// The rows of a tile that lie past the weight's last are zeros.
void widen_tile(const Tensor& weight, std::int64_t first_row, float* tile) {
  const std::int64_t width = row_width(weight);
  std::fill_n(tile, width * kTileRows, 0.0F);
  for (std::int64_t lane = 0; lane < std::min(kTileRows, row_count(weight) - first_row); ++lane) {
    const Row row(weight, first_row + lane);
    for (std::int64_t i = 0; i < width; ++i) tile[i * kTileRows + lane] = row[i];
  }
}

}  // namespace

std::int64_t tiled_bytes(const Tensor& matrix) {
  const std::int64_t tiles = (row_count(matrix) + kTileRows - 1) / kTileRows;
  return tiles * kTileRows * row_width(matrix) * element_bytes(matrix.type);
}

Task copy(const Tensor& x, const Tensor& y) {
  return for_each_row(y, [=](std::int64_t row) {
    const Row from(x, row);
    const Row to(y, row);
    for (std::int64_t i = 0; i < row_width(y); ++i) {
      if (x.type == y.type) {
        std::memcpy(to.at(i), from.at(i), element_bytes(y.type));
      } else {
        to.set(i, from[i]);
      }
    }
  });
}

Task gather(const Tensor& table, const Tensor& indices, std::optional<Address> count, const Tensor& y) {
  return [=] {
    const std::int64_t rows = count ? load<std::int32_t>(bytes_at(*count)) : row_count(y);
    if (rows < 0 || rows > row_count(y)) return Status::bad_index;
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int32_t index = integer_at(indices, row);
      if (index < 0 || index >= row_count(table)) return Status::bad_index;
      const Row from(table, index);
      const Row to(y, row);
      for (std::int64_t i = 0; i < row_width(y); ++i) to.set(i, from[i]);
    }
    return Status::ok;
  };
}

std::int64_t linear_workspace_bytes(std::int64_t width) { return width * kTileRows * element_bytes(Type::f32); }

Task linear(const Tensor& x, const Tensor& weight, const Tensor& y, Address workspace) {
  return [=] {
    auto* const tile = reinterpret_cast<float*>(bytes_at(workspace));
    const std::int64_t width = row_width(x);
    const std::int64_t outputs = row_width(y);
    for (std::int64_t first = 0; first < outputs; first += kTileRows) {
      widen_tile(weight, first, tile);
      for (std::int64_t row = 0; row < row_count(y); ++row) {
        const Row input(x, row);
        std::array<float, kTileRows> sums{};
        for (std::int64_t i = 0; i < width; ++i) {
          const float value = input[i];
          for (std::int64_t lane = 0; lane < kTileRows; ++lane) sums[lane] += value * tile[i * kTileRows + lane];
        }
        const Row output(y, row);
        for (std::int64_t lane = 0; lane < std::min(kTileRows, outputs - first); ++lane) {
          output.set(first + lane, sums[lane]);
        }
      }
    }
    return Status::ok;
  };
}

Task norm(const Tensor& x, const NormOptions& options, const Tensor& y) {
  return for_each_row(y, [=](std::int64_t row) {
    const Row input(x, row);
    const std::int64_t width = row_width(x);
    double mean = 0;
    for (std::int64_t i = 0; options.centred && i < width; ++i) mean += input[i];
    mean /= static_cast<double>(width);
    double squares = 0;
    for (std::int64_t i = 0; i < width; ++i) squares += (input[i] - mean) * (input[i] - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(width) + options.epsilon);

    const Row output(y, row);
    for (std::int64_t i = 0; i < width; ++i) {
      auto value = static_cast<float>((input[i] - mean) / deviation);
      if (options.gain) value *= Row(*options.gain, row)[i];
      if (options.shift) value += Row(*options.shift, row)[i];
      output.set(i, value);
    }
  });
}

Task binary(Arithmetic arithmetic, const Tensor& a, const Tensor& b, const Tensor& y) {
  return for_each_row(y, [=](std::int64_t row) {
    const Row left(a, row);
    const Row right(b, row);
    const Row output(y, row);
    for (std::int64_t i = 0; i < row_width(y); ++i) output.set(i, combine(arithmetic, left[i], right[i]));
  });
}

Task activate(Activation activation, const Tensor& x, const std::optional<Tensor>& factor, const Tensor& y) {
  return for_each_row(y, [=](std::int64_t row) {
    const Row input(x, row);
    const Row output(y, row);
    for (std::int64_t i = 0; i < row_width(y); ++i) {
      const auto value = static_cast<float>(input[i] * opening(activation, input[i]));
      output.set(i, factor ? value * Row(*factor, row)[i] : value);
    }
  });
}

Task rope_table(const Tensor& positions, Address frequencies, double magnitude, const Tensor& table) {
  return for_each_row(table, [=](std::int64_t row) {
    const double position = integer_at(positions, row / 2);
    const Row output(table, row);
    for (std::int64_t pair = 0; pair < row_width(table); ++pair) {
      const double angle = position * load<double>(bytes_at(frequencies) + pair * sizeof(double));
      output.set(pair, static_cast<float>(magnitude * (row % 2 == 0 ? std::cos(angle) : std::sin(angle))));
    }
  });
}

Task rope(const Tensor& x, const Tensor& table, RopeOptions options, const Tensor& y) {
  return for_each_row(y, [=](std::int64_t row) {
    const std::int64_t token = row / x.shape[x.shape.size() - 2];
    const std::int64_t pairs = row_width(table);
    const Row cosines(table, 2 * token);
    const Row sines(table, 2 * token + 1);
    const Row input(x, row);
    const Row output(y, row);
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int64_t first = options.interleaved ? 2 * pair : pair;
      const std::int64_t second = options.interleaved ? first + 1 : first + pairs;
      const float sine = options.reversed ? -sines[pair] : sines[pair];
      const float a = input[first];
      const float b = input[second];
      output.set(first, a * cosines[pair] - b * sine);
      output.set(second, a * sine + b * cosines[pair]);
    }
    for (std::int64_t i = 2 * pairs; i < row_width(y); ++i) output.set(i, input[i]);
  });
}

}  // namespace mock
