#pragma once

// PEFT's names, and its adapter_config.json.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/json.h"
#include "models/adapter.h"
#include "text/tokenizer/pattern.h"

namespace treadle {

inline constexpr std::int64_t kLargestRank = 1 << 14;

/// Comes before a module's name in the names of tensors.
inline constexpr std::string_view kPeftPrefix = "base_model.model.";

/// The names of a module's A and B.
std::pair<std::string, std::string> factor_names(const AdaptableModule& module);

/// The weights as transformers holds them, however a file has joined, cut or named them.
std::vector<WeightSpec> weights_in_transformers(const ModelConfig& config);

/// Whether `ending` is a module's whole name, or its last parts.
bool names_module(std::string_view ending, std::string_view module);

/// Modules go by their whole names.
class AdapterConfig {
 public:
  /// Throws FormatError, or UnsupportedError for a setting that is not implemented.
  explicit AdapterConfig(const JsonValue& json);

  /// Whether PEFT gives this module an adapter. Nothing if the settings do not tell.
  std::optional<bool> targets(const std::string& module, ModuleKind kind) const;

  /// Whether PEFT trains a whole copy of this module.
  bool saves(const std::string& module) const;

  std::int64_t rank(const std::string& module) const { return static_cast<std::int64_t>(ranks_.of(module)); }
  double alpha(const std::string& module) const { return alphas_.of(module); }
  double scale(const std::string& module) const;

 private:
  /// A list of endings, or one regular expression.
  struct Selection {
    std::vector<std::string> endings;
    std::optional<Pattern> pattern;

    explicit Selection(const std::optional<JsonValue>& setting);
    bool has(const std::string& module) const;
  };

  /// A number with exceptions, of which the first that matches counts.
  struct PerModule {
    /// PEFT's default for both the rank and alpha.
    double usual = 8;
    std::vector<std::pair<Pattern, double>> exceptions;

    PerModule(const JsonValue& json, std::string_view key, std::string_view exceptions_key,
              double (*read)(const JsonValue&));
    double of(const std::string& module) const;
  };

  bool is_in_layers(const std::string& module) const;

  PerModule ranks_;
  PerModule alphas_;
  bool is_rank_stabilized_;
  bool targets_all_linear_ = false;
  Selection targets_;
  Selection excluded_;
  std::vector<std::string> saved_;
  /// Their numbers. Empty for all.
  std::vector<std::string> layers_;
  /// What may come before a layer's number.
  std::vector<Pattern> stacks_;
};

/// The file's text for an adapter of these modules, which all have the rank and the alpha of the settings.
std::string adapter_config_text(const Checkpoint& checkpoint, const AdapterSettings& settings,
                                const std::vector<AdaptedModule>& modules);

}  // namespace treadle
