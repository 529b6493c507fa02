#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

/// How a new parameter starts: each element is `mean` plus a draw.
struct Start {
  double mean = 0;
  /// Of a normal draw.
  double deviation = 0;
  /// Of an even draw from [-bound, bound).
  double bound = 0;
};

/// A model's tensors by name, from which its layers take theirs. One definition of a model can thus start afresh or
/// from a file. Copies and parts of it share the tensors.
class Parameters {
 public:
  /// Draws each tensor as f32 when it is first asked for, from the seed and its name.
  explicit Parameters(std::uint64_t seed, Device& device = cpu());

  /// Takes each tensor from `stored`: a float as a writable f32 copy, and any other type as it is, frozen.
  explicit Parameters(std::map<std::string, Tensor> stored, Device& device = cpu());

  /// The part whose names begin with `name` and a dot.
  Parameters operator/(std::string_view name) const;

  /// The tensor of this name; asking again gives the same one, which ties weights. Throws ShapeError if it has another
  /// shape, and ValueError if the stored tensors lack it.
  Tensor get(std::string_view name, const Shape& shape, const Start& start) const;

  /// All of this part that have been asked for, by full name, as save_safetensors() takes them.
  std::map<std::string, Tensor> named() const;

  /// The floats among those, in the same order: what a Tape and an Optimizer take.
  std::vector<Tensor> trainable() const;

 private:
  struct Store;

  std::shared_ptr<Store> store_;
  std::string prefix_;
};

}  // namespace treadle
