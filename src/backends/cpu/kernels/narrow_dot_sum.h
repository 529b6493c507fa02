#pragma once

// DotSum for instruction sets with no byte dot product: it adds in 16 bits for as long as that cannot overflow.

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr int kSignedBias = 0;

/// Formats whose codes allow the same number of 16-bit additions share their tiles.
template <int kMaxCode>
inline constexpr int kDotClass = kMaxCode <= 16    ? 16
                                 : kMaxCode <= 32  ? 32
                                 : kMaxCode <= 64  ? 64
                                 : kMaxCode <= 127 ? 127
                                                   : kSignedCodes;

template <int kClass>
class DotSum {
 public:
  TREADLE_INLINE void start(U32 value) { wide_ = value; }

  /// `index` counts the calls since start().
  TREADLE_INLINE void add(int index, U32 codes, U32 activations) {
    const I16 products = pair_products<kClass == kSignedCodes>(codes, activations);
    if (index % kDepth != 0) {
      narrow_ += products;
    } else {
      if (index > 0) wide_ = total();
      narrow_ = products;
    }
    pin(narrow_);
  }

  TREADLE_INLINE U32 total() const { return wide_ + add_pairs(narrow_); }

 private:
  static constexpr int kDepth = 32767 / (2 * 127 * (kClass == kSignedCodes ? 128 : kClass));

  U32 wide_;
  I16 narrow_;
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
