#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/gguf_draft.h"
#include "text/tokenizer/token_id.h"

namespace treadle::test {

/// A small model whose matrices are random valid blocks of any type and whose heads suit every KV type.
GgufDraft random_model(std::string_view family, DType dtype, std::int64_t layers = 2);

/// Within the vocabulary of every model in the tests.
std::vector<TokenId> random_tokens(std::int64_t count, unsigned seed);

}  // namespace treadle::test
