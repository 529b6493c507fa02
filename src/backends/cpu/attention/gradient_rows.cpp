#include "backends/cpu/attention/gradient_rows.h"

namespace treadle::cpu_backend::tiled {

GradientRows::GradientRows(const Context& context, const Scorer& scorer, const NodeSpec& spec, ScratchPlan& scratch)
    : context_(context),
      scorer_(scorer),
      wanted_(spec.op.as<ops::AttentionBackward>()->wanted),
      by_row_(context, scratch, context.isa->attention->panel, kBlockKeys) {
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (!wants(role)) continue;
    const Layout& layout = spec.outputs[wanted_.index(role)];
    results_.at(role).emplace(context, layout, axes_of(role));
    counts_.at(role) = layout.shape.count();
  }
}

void GradientRows::clear(const Launch& launch) const {
  for (int role = 0; role < Roles::kKeyMask; ++role) {
    if (wants(role)) fill_result(context_, launch.outputs[wanted_.index(role)], counts_.at(role), 0);
  }
}

void GradientRows::resume(const Site& site, int role, const HeadRun& rows, bool is_first, AttentionTile out) const {
  if (!wants(role)) return;
  if (is_first) {
    fill_zeros(out.data, rows.count * out.stride);
  } else {
    results_.at(role)->read(address(site.launch, role), rows, out);
  }
}

void GradientRows::write(const Site& site, int role, const HeadRun& rows, AttentionTile in) const {
  if (wants(role)) results_.at(role)->write(address(site.launch, role), rows, in);
}

float* GradientRows::row_of(const Site& site, int role, std::int64_t token, std::int64_t head) const {
  if (counts_.at(role) == 0) return nullptr;
  return reinterpret_cast<float*>(address(site.launch, role) +
                                  results_.at(role)->offset(site.sequence.batch, token, head));
}

void GradientRows::add_to_terms(const Site& site, const HeadRun& rows, Keys keys, AttentionTile of_scores) const {
  const bool wants_relative = wants(Roles::kTable) || wants(Roles::kRelativeQueries);
  if (!wants(Roles::kBias) && !wants(Roles::kSlopes) && !wants_relative) return;
  const AttentionKernels& kernels = *context_.isa->attention;
  const AttentionTile by_row = by_row_.in(site);
  kernels.transpose(of_scores, keys.count(), rows.count, 1, false, by_row);
  if (wants(Roles::kBias)) {
    results_[Roles::kBias]->write(address(site.launch, Roles::kBias), rows, site.sequence.first_key + keys.first,
                                  keys.count(), by_row);
  }
  for (std::int64_t row = 0; row < rows.count && wants(Roles::kSlopes); ++row) {
    std::array<float, kBlockKeys> distances{};
    kernels.add_distances(keys.first - site.sequence.position(rows.token(row)), -1, distances.data(), keys.count());
    *row_of(site, Roles::kSlopes, rows.first_token + rows.token(row), rows.head(row)) +=
        kernels.dot(from_row(by_row, row).data, distances.data(), keys.count());
  }
  if (!wants_relative) return;
  scorer_.for_each_relative(site, rows, keys, [&](std::int64_t row, const float* query, const PickedRows& table) {
    kernels.spread_dots(table, query, from_row(by_row, row).data,
                        row_of(site, Roles::kRelativeQueries, rows.first_token + rows.token(row), rows.head(row)),
                        row_of(site, Roles::kTable, 0, rows.head(row)));
  });
}

}  // namespace treadle::cpu_backend::tiled
