#include "backends/gpu/settings.h"

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/fail.h"

namespace treadle::gpu {
namespace {

template <class Value, class Setting>
void read(const char* variable, Setting& setting, std::initializer_list<std::pair<std::string_view, Value>> choices) {
  const std::optional<std::string> given = environment(variable);
  if (!given) return;
  std::string known;
  for (const auto& [text, value] : choices) {
    if (lower_case(*given) == text) {
      setting = value;
      return;
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", text);
  }
  fail<ValueError>("{} is '{}', and not one of {}", variable, *given, known);
}

template <class Setting>
void read_switch(const char* variable, Setting& setting) {
  read<bool>(variable, setting,
             {{"on", true}, {"off", false}, {"1", true}, {"0", false}, {"true", true}, {"false", false}});
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  read<PoolKind>("TREADLE_GPU_POOL", settings.pool,
                 {{"growing", PoolKind::growing},
                  {"best_fit", PoolKind::best_fit},
                  {"fixed_slots", PoolKind::fixed_slots},
                  {"none", PoolKind::none}});
  read_switch("TREADLE_GPU_TRIM", settings.trim);
  read_switch("TREADLE_GPU_CAPTURE", settings.capture);
  read_switch("TREADLE_GPU_PEER_COPIES", settings.peer_copies);
  read_switch("TREADLE_GPU_KERNEL_CACHE", settings.kernel_cache);
  read_switch("TREADLE_GPU_REPACK", settings.repack);
  read_switch("TREADLE_GPU_SUBGROUPS", settings.subgroups);
  read_switch("TREADLE_GPU_BYTE_DOTS", settings.byte_dots);
  read_switch("TREADLE_GPU_MATRIX_CORES", settings.matrix_cores);
  read_switch("TREADLE_GPU_BLAS", settings.blas);
  read_switch("TREADLE_GPU_OVERLAP", settings.overlap);
  read<int>("TREADLE_GPU_LANES", settings.lanes, {{"32", 32}, {"64", 64}});
  return settings;
}

Target Settings::restrict(Target target) const {
  // A device's own subgroups have only one size, and its matrix cores work on those.
  target.subgroups = target.subgroups && subgroups && lanes.value_or(target.lanes) == target.lanes;
  target.matrix_cores = target.matrix_cores && matrix_cores && target.subgroups;
  target.lanes = lanes.value_or(target.lanes);
  target.byte_dots = target.byte_dots && byte_dots;
  target.blas = target.blas && blas;
  target.overlaps = target.overlaps && overlap;
  target.repacks = repack;
  return target;
}

}  // namespace treadle::gpu
