#pragma once

// From an adapter's modules, in transformers' order, to the weights of a checkpoint.

#include <cstdint>
#include <vector>

#include "models/adapter.h"
#include "nn/projection.h"

namespace treadle {

/// What a checkpoint's adapter, if it has one, adds to one weight, seen as a matrix [rows, columns].
class WeightChange {
 public:
  /// For the weight as Checkpoint::tensor() gives it, or else as gguf_tensor() does.
  WeightChange(const Checkpoint& checkpoint, const StoredWeight& weight, bool in_gguf_order = false);

  bool is_empty() const { return parts_.empty(); }

  /// For a Projection of `count` of the rows, whose input has been multiplied by `balance` if that is a tensor. The
  /// term is empty if those rows do not change.
  AddedTerm of_product(std::int64_t first, std::int64_t count, Device& device, const Tensor& balance = {}) const;

  /// For an EmbeddingTable.
  AddedTerm of_lookup(Device& device) const;

  /// The weight's `rows` [count, columns], from `first` on, with the change added in f32. If there is none, they keep
  /// their type.
  Tensor merged(const Tensor& rows, std::int64_t first) const;

 private:
  /// Adds scale * left right to the rows from `first` on.
  struct Part {
    std::int64_t first = 0;
    double scale = 0;
    /// [rows, rank] and [rank, columns]: views of the adapter's tensors.
    Tensor left;
    Tensor right;
    /// Which of those rows and columns each of the weight's is. No tensor if they are in order.
    Tensor row_order;
    Tensor column_order;

    std::int64_t stop() const { return first + (row_order ? row_order : left).size(0); }
    /// By the numbers of the weight's own rows.
    Tensor left_rows(std::int64_t from, std::int64_t to) const;
    Tensor ordered_right() const;
  };

  std::vector<Part> parts_;
  bool is_live_ = false;
};

}  // namespace treadle
