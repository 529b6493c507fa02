#pragma once

// What the back ends' inner loops need to know of StateScan.

#include <cstdint>

namespace treadle::ops {

/// What a step does to a head's matrix S [keys, values]. Unless it says otherwise, it then gives S^T q.
enum class ScanForm : std::uint8_t {
  plain,        ///< S = diag(decay) S + k v^T
  reads_first,  ///< the same, but the output is read before the update
  low_rank,     ///< S = diag(decay) S + b (S^T a)^T + k v^T
  selective,    ///< S[i, j] = exp(rate[i, j] step[j]) S[i, j] + k[i] v[j]
};

/// The positions of the inputs. A form has the first five, and those of the others that its formula names.
struct ScanInputs {
  static constexpr int kQ = 0;
  static constexpr int kK = 1;
  static constexpr int kV = 2;
  static constexpr int kState = 3;
  static constexpr int kDecay = 4;
  static constexpr int kA = 5;
  static constexpr int kB = 6;
  static constexpr int kStep = 4;
  static constexpr int kRate = 5;
  static constexpr int kMost = 7;
};

}  // namespace treadle::ops
