#include "backends/cpu/matrix.h"

#include "backends/cpu/isa/matmul.h"

namespace treadle::cpu_backend {
namespace {

/// Chunks of about the size that the kernels ask for, in whole units, and as equal as that allows.
std::int64_t even_chunk(const ProductKernels& kernels, std::int64_t steps) {
  const std::int64_t chunks = std::max<std::int64_t>(1, (steps + kernels.chunk_steps / 2) / kernels.chunk_steps);
  return round_up(ceil_divide(steps, chunks), kernels.layout.unit_elements / kStep);
}

}  // namespace

Matrix::Matrix(const Context& context, const Layout& weight)
    : kernels_(&context.isa->product(weight.dtype)),
      float_kernels_(is_float(weight.dtype) && !weight.packed ? context.isa->matmul : nullptr),
      source_(context, weight),
      panels_(*context.isa, weight.dtype, weight.shape),
      streaming_(choose_streaming(context.core, lanes(), weight.dtype)),
      steps_(ceil_divide(weight.shape[-1], kStep)),
      chunk_steps_(even_chunk(*kernels_, steps_)) {}

void Matrix::prepare(const float* x, std::byte* activations, std::int64_t token, std::int64_t tile_tokens) const {
  const std::int64_t within = token % tile_tokens;
  std::byte* first = activations + (token - within) * token_bytes() + within * kernels_->activation_bytes;
  kernels_->prepare(x, source_.width(), first, tile_tokens * kernels_->activation_bytes);
}

std::int64_t Matrix::workspace_bytes() const {
  const std::int64_t unpacked = chunk_steps_ * kernels_->tile_panels * kernels_->unpacked_bytes;
  if (float_kernels_ != nullptr) return unpacked + chunk_steps_ * kernels_->unpacked_bytes;
  return unpacked + (is_packed() ? 0 : panels_.bytes(chunk_steps_ * kStep));
}

void Matrix::transpose_panel(const std::byte* weight, Span first, float* buffer, float* unpacked) const {
  // A panel that reaches past the last row repeats it, and nobody reads those sums.
  const std::int64_t rows = std::min(lanes(), row_count(source_.layout()) - first.row);
  std::array<const float*, kWidestPanel> starts;
  for (std::int64_t lane = 0; lane < rows; ++lane) {
    starts[lane] = source_.read(weight, {first.row + lane, first.first, first.count}, buffer + lane * first.count);
  }
  std::fill(starts.begin() + rows, starts.begin() + lanes(), starts[rows - 1]);
  for (std::int64_t done = 0; done < first.count; done += kStep, unpacked += kStep * tile_rows()) {
    const std::int64_t some = std::min(kStep, first.count - done);
    float_kernels_->transpose(starts.data(), done, some, unpacked, lanes());
    std::fill(unpacked + some * lanes(), unpacked + kStep * lanes(), 0.0F);
  }
}

void Matrix::multiply_tiles(const Block& block, std::byte* workspace) const {
  const ProductKernels& kernels = *kernels_;
  std::byte* packed_here = workspace + chunk_steps_ * kernels.tile_panels * kernels.unpacked_bytes;
  const std::int64_t first_panel = block.first_row / lanes();
  const std::int64_t end_panel = first_panel + ceil_divide(block.rows, lanes());
  const auto panels_from = [&](std::int64_t panel) { return next_tile_size(end_panel - panel, kernels.tile_panels); };
  for (std::int64_t token = 0; steps_ == 0 && token < block.tokens; ++token)
    std::fill_n(block.sums + token * block.sums_stride, block.rows, 0.0F);

  TileCall call{.weights = workspace,
                .tile_stride = kernels.tile_tokens * token_bytes(),
                .tokens = block.tokens,
                .sums_stride = block.sums_stride};
  // The activations of one chunk stay in the second-level cache while each tile of rows passes over them.
  for (std::int64_t step = 0; step < steps_; step += chunk_steps_) {
    call.steps = std::min(chunk_steps_, steps_ - step);
    call.activations = block.activations + step * kernels.tile_tokens * kernels.activation_bytes;
    call.first = step == 0;
    const std::int64_t count = std::min(call.steps * kStep, source_.width() - step * kStep);
    const std::byte* chunk = block.weight + panels_.bytes(step * kStep);
    const std::int64_t chunk_bytes = panels_.bytes(count);

    for (std::int64_t panel = first_panel; panel < end_panel; panel += call.panels) {
      call.panels = panels_from(panel);
      call.sums = block.sums + (panel - first_panel) * lanes();
      for (std::int64_t own = panel; own < panel + call.panels; ++own) {
        std::byte* unpacked = workspace + (own - panel) * kernels.unpacked_bytes;
        if (float_kernels_ != nullptr) {
          transpose_panel(block.weight, {own * lanes(), step * kStep, count}, reinterpret_cast<float*>(packed_here),
                          reinterpret_cast<float*>(unpacked));
          continue;
        }
        if (!is_packed()) panels_.pack(source_, block.weight, own, step * kStep, count, packed_here);
        kernels.unpack(is_packed() ? chunk + own * panels_.panel_bytes() : packed_here, call.steps, unpacked);
      }

      const bool wraps = panel + call.panels == end_panel;
      const bool is_last = wraps && step + call.steps == steps_;
      const std::int64_t next_panel = wraps ? first_panel : panel + call.panels;
      call.next.count = is_packed() && !is_last ? static_cast<int>(panels_from(next_panel)) : 0;
      call.next.bytes = chunk_bytes;
      for (int i = 0; i < call.next.count; ++i)
        call.next.streams[i] = chunk + (wraps ? chunk_bytes : 0) + (next_panel + i) * panels_.panel_bytes();
      kernels.multiply_tiles(call);
    }
  }
}

void Matrix::multiply_streams(const Block& block) const {
  // Each stream is a run of neighbouring panels, so that what one call fetches ahead is what the next begins with.
  const std::int64_t count = ceil_divide(block.rows, lanes());
  const std::int64_t run = ceil_divide(count, streaming_.streams);
  const std::byte* first = block.weight + block.first_row / lanes() * panels_.panel_bytes();
  for (std::int64_t index = 0; index < run; ++index) {
    kernels_->multiply_streams({.weights = first + index * panels_.panel_bytes(),
                                .panel_stride = run * panels_.panel_bytes(),
                                .panels = static_cast<int>(ceil_divide(count - index, run)),
                                .ahead_bytes = streaming_.ahead_bytes,
                                .steps = steps_,
                                .activations = block.activations,
                                .tokens = static_cast<int>(block.tokens),
                                .sums = block.sums + index * lanes(),
                                .sums_token_stride = block.sums_stride,
                                .sums_panel_stride = run * lanes(),
                                .first = index == 0});
  }
}

}  // namespace treadle::cpu_backend
