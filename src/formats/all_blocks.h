#pragma once

#include <cstddef>
#include <tuple>

#include "formats/basic_blocks.h"
#include "formats/grid_blocks.h"
#include "formats/k_blocks.h"
#include "formats/table_blocks.h"
#include "treadle/dtype.h"

namespace treadle {

/// `kBytes` is the size in files, which the compiler's layout of the struct must match.
template <class BlockType, std::size_t kBytes>
struct StoredAs {
  using Block = BlockType;
  static_assert(sizeof(Block) == kBytes);

  DType dtype;
  /// GGUF's, in lower case.
  const char* name;
};

/// In the order of DType. The table of formats and the CPU's products are made from this.
inline constexpr std::tuple kBlockFormats{
    StoredAs<BlockQ4_0, 18>{DType::q4_0, "q4_0"},          StoredAs<BlockQ4_1, 20>{DType::q4_1, "q4_1"},
    StoredAs<BlockQ5_0, 22>{DType::q5_0, "q5_0"},          StoredAs<BlockQ5_1, 24>{DType::q5_1, "q5_1"},
    StoredAs<BlockQ8_0, 34>{DType::q8_0, "q8_0"},          StoredAs<BlockQ2_K, 84>{DType::q2_k, "q2_k"},
    StoredAs<BlockQ3_K, 110>{DType::q3_k, "q3_k"},         StoredAs<BlockQ4_K, 144>{DType::q4_k, "q4_k"},
    StoredAs<BlockQ5_K, 176>{DType::q5_k, "q5_k"},         StoredAs<BlockQ6_K, 210>{DType::q6_k, "q6_k"},
    StoredAs<BlockIQ4_NL, 18>{DType::iq4_nl, "iq4_nl"},    StoredAs<BlockIQ4_XS, 136>{DType::iq4_xs, "iq4_xs"},
    StoredAs<BlockIQ3_S, 110>{DType::iq3_s, "iq3_s"},      StoredAs<BlockIQ3_XXS, 98>{DType::iq3_xxs, "iq3_xxs"},
    StoredAs<BlockIQ2_S, 82>{DType::iq2_s, "iq2_s"},       StoredAs<BlockIQ2_XS, 74>{DType::iq2_xs, "iq2_xs"},
    StoredAs<BlockIQ2_XXS, 66>{DType::iq2_xxs, "iq2_xxs"}, StoredAs<BlockIQ1_S, 50>{DType::iq1_s, "iq1_s"},
    StoredAs<BlockIQ1_M, 56>{DType::iq1_m, "iq1_m"},       StoredAs<BlockMXFP4, 17>{DType::mxfp4, "mxfp4"},
};

}  // namespace treadle
