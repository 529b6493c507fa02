#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/gpu/recipe.h"
#include "compile/fused_ops.h"
#include "core/node.h"

namespace treadle::gpu {

/// Scratch that has an address even if there are no elements.
template <class Element>
Operand scratch_for(Recipe& recipe, std::int64_t count) {
  return recipe.scratch(std::max<std::int64_t>(count, 1) * std::int64_t{sizeof(Element)});
}

/// How the tokens are shared among groups. Without a list, each batch is the next `tokens` of them.
struct Batches {
  std::int64_t count;
  /// The most in one, from batch_size_for().
  std::int64_t tokens;
  Operand list;
  Operand order;
};

/// The size of batch that suits so many tokens.
std::int64_t batch_size_for(std::int64_t tokens);

Batches consecutive(std::int64_t tokens);

struct Factor {
  Layout layout;
  Operand source;
};

/// A weight, and what becomes of its sums, in this order.
struct Product {
  Factor weight;
  Operand scale;
  Operand bias;
  std::optional<Activation> activation;
  std::optional<Factor> up;
  Operand residual;
  /// Dense.
  Operand result;
};

/// Writes products of input 0, in as few launches as their weights allow. The input is staged once for float weights
/// and once for all others.
class Products {
 public:
  Products(Recipe& recipe, const Layout& x, const Batches& batches, DType result_dtype)
      : recipe_(recipe), x_(x), batches_(batches), result_dtype_(result_dtype) {}

  /// Takes the norm of the input in its place. Both arguments must outlive this.
  void normalize(const ops::AffineNorm& norm, const NodeSpec& spec) {
    norm_ = &norm;
    spec_ = &spec;
  }

  void add(const Product& product) { products_.push_back(product); }
  void write();

 private:
  std::int64_t steps_of(const Layout& weight) const;
  std::int64_t parts_for(const Layout& weight) const;
  bool can_share_launch(const Layout& a, const Layout& b) const;

  Operand stage(bool as_floats, std::int64_t steps);
  /// Several products have no more than a bias each.
  void launch(std::span<const Product> products, Operand up_sums = {});

  Recipe& recipe_;
  Layout x_;
  Batches batches_;
  DType result_dtype_;
  const ops::AffineNorm* norm_ = nullptr;
  const NodeSpec* spec_ = nullptr;
  std::vector<Product> products_;
  std::optional<Operand> staged_floats_;
  std::optional<Operand> staged_bytes_;
};

}  // namespace treadle::gpu
