#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/panels.h"
#include "backends/cpu/streaming.h"

namespace treadle::cpu_backend {

/// The most rows in a Block that is streamed.
inline constexpr std::int64_t kStreamedRows = 3072;

/// Some rows of a weight times some tokens: the part of a product that one thread computes at a time.
struct Block {
  const std::byte* weight;
  std::int64_t first_row;
  std::int64_t rows;
  /// The prepared activations of the first token, which begins a tile.
  const std::byte* activations;
  std::int64_t tokens;
  /// [tokens][sums_stride], with room for the rows rounded up to whole panels.
  float* sums;
  std::int64_t sums_stride;
};

/// One weight of a product, and the loops that feed its kernels.
class Matrix {
 public:
  Matrix(const Context& context, const Layout& weight);

  const ProductKernels& kernels() const { return *kernels_; }
  const Streaming& streaming() const { return streaming_; }
  bool is_packed() const { return source_.layout().packed; }
  std::int64_t lanes() const { return panels_.lanes(); }
  std::int64_t tile_rows() const { return lanes() * kernels_->tile_panels; }

  /// Whether multiply_streams() is the way for so many tokens.
  bool streams(std::int64_t tokens) const { return is_packed() && tokens <= streaming_.most_tokens; }

  /// The prepared activations of one token.
  std::int64_t token_bytes() const { return steps_ * kernels_->activation_bytes; }

  /// Writes token `token` of `activations`, which are in tiles of `tile_tokens`.
  void prepare(const float* x, std::byte* activations, std::int64_t token, std::int64_t tile_tokens) const;

  /// What multiply_tiles() needs for itself.
  std::int64_t workspace_bytes() const;
  void multiply_tiles(const Block& block, std::byte* workspace) const;

  /// The tokens were prepared as one tile.
  void multiply_streams(const Block& block) const;

 private:
  /// Unpacks part of a panel of floats straight from its rows, of which `first` is the first.
  void transpose_panel(const std::byte* weight, Span first, float* buffer, float* unpacked) const;

  const ProductKernels* kernels_;
  /// Null unless the weight is a float that is not packed.
  const MatmulKernels* float_kernels_;
  Rows source_;
  Panels panels_;
  Streaming streaming_;
  std::int64_t steps_;
  std::int64_t chunk_steps_;
};

}  // namespace treadle::cpu_backend
