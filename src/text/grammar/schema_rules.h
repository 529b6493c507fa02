#pragma once

#include "text/grammar/rules.h"
#include "text/grammar/schema.h"

namespace treadle::grammar {

/// The most spaces and tabs after a line break.
inline constexpr std::int64_t kMaxIndent = 40;

/// The JSON texts that a schema allows, in the forms that docs/constraints.md lists. Throws as Grammar::json_schema().
Rules schema_rules(const Schemas& schemas);

}  // namespace treadle::grammar
