#pragma once

// The made-up accelerator's ready-made operators. Each gives a task for Device::enqueue(). They read any float type at
// any strides, and write f32. A row is a run along the last axis.

#include <cstdint>
#include <optional>
#include <vector>

#include "device.h"

namespace mock {

enum class Type : std::uint8_t { f32, f16, bf16, i32 };

struct Tensor {
  Address address;
  Type type = Type::f32;
  std::vector<std::int64_t> shape;
  /// In elements.
  std::vector<std::int64_t> strides;
  /// A matrix in the library's own layout, which has no strides.
  bool tiled = false;
};

std::int64_t tiled_bytes(const Tensor& matrix);

/// To the same type, or to f32. Either side may be tiled.
Task copy(const Tensor& x, const Tensor& y);

/// y[i] = table[indices[i]] for each i below the i32 at `count`, or with none for all. May fail with a bad index.
Task gather(const Tensor& table, const Tensor& indices, std::optional<Address> count, const Tensor& y);

/// y = x weight^T, with so many bytes of workspace.
std::int64_t linear_workspace_bytes(std::int64_t width);
Task linear(const Tensor& x, const Tensor& weight, const Tensor& y, Address workspace);

struct NormOptions {
  /// Layer norm, and not RMS norm.
  bool centred = false;
  double epsilon = 0;
  std::optional<Tensor> gain;
  std::optional<Tensor> shift;
};
Task norm(const Tensor& x, const NormOptions& options, const Tensor& y);

enum class Arithmetic : std::uint8_t { add, subtract, multiply, divide };
Task binary(Arithmetic arithmetic, const Tensor& a, const Tensor& b, const Tensor& y);

/// y = activation(x), times `factor` if there is one.
enum class Activation : std::uint8_t { silu, gelu, gelu_tanh };
Task activate(Activation activation, const Tensor& x, const std::optional<Tensor>& factor, const Tensor& y);

/// For each position, a row of cosines and a row of sines of position * frequency. The frequencies are f64.
Task rope_table(const Tensor& positions, Address frequencies, double magnitude, const Tensor& table);

struct RopeOptions {
  /// Channel 2 i turns with 2 i + 1, and not channel i with i + pairs.
  bool interleaved = false;
  bool reversed = false;
};
/// Turns x [..., heads, width] by a table [..., 2, pairs]. `y` may be `x`.
Task rope(const Tensor& x, const Tensor& table, RopeOptions options, const Tensor& y);

}  // namespace mock
