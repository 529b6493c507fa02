#pragma once

#include <cstdint>
#include <string_view>

#include "core/device.h"
#include "ops/checks.h"
#include "ops/paged_attention.h"

namespace treadle::cpu_backend {

/// The TokenPlaces of one launch. Nothing is checked until a require_ function is called.
class Places {
 public:
  Places(const NodeSpec& spec, const Launch& launch) : spec_(spec), launch_(launch) {}

  std::int64_t tokens() const { return live_count(launch_, layout(In::kPositions).shape[0]); }
  std::int64_t position(std::int64_t token) const { return data(In::kPositions)[token * stride(In::kPositions, 0)]; }
  std::int64_t sequence(std::int64_t token) const { return data(In::kSequences)[token * stride(In::kSequences, 0)]; }

  /// Where a sequence keeps its `index`th page.
  std::int64_t page(std::int64_t sequence, std::int64_t index) const {
    return data(In::kPageTable)[sequence * stride(In::kPageTable, 0) + index * stride(In::kPageTable, 1)];
  }

  void require_token(std::int64_t token) const {
    const Shape& table = layout(In::kPageTable).shape;
    ops::require_index(spec_.op.name(), "position", position(token), table[1] * kPageTokens);
    ops::require_index(spec_.op.name(), "sequence", sequence(token), table[0]);
  }

  void require_pages(std::int64_t sequence, std::int64_t first, std::int64_t last) const {
    const std::string_view op = spec_.op.name();
    for (std::int64_t index = first; index <= last; ++index) {
      ops::require_index(op, "page", page(sequence, index), layout(In::kKeyPages).shape[0]);
    }
  }

 private:
  using In = ops::PagedInputs;

  const Layout& layout(int input) const { return spec_.inputs[input]; }
  std::int64_t stride(int input, int axis) const { return layout(input).strides[axis]; }
  const std::int32_t* data(int input) const {
    return reinterpret_cast<const std::int32_t*>(launch_.inputs[input].host());
  }

  const NodeSpec& spec_;
  const Launch& launch_;
};

}  // namespace treadle::cpu_backend
