#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

// Each view is that of elements_of(), and a fresh result is dense.

/// If `b` is absent, `integer` or `number` stands in for it, by the type of `a`.
struct BinaryCall {
  View a;
  View b;
  i64 integer;
  float number;
  /// An Arithmetic or a Comparison.
  i32 kind;
  i32 number_first;
};

/// If `b` is absent, the element with `number_bits` stands in for it.
struct WhereCall {
  View mask;
  View a;
  View b;
  u64 number_bits;
  i32 number_first;
};

struct UnaryCall {
  View x;
  View gradient;
  i32 kind;
  float a;
  float b;
};

struct ActivateCall {
  View x;
  View up;
  View gradient;
  i32 activation;
};

struct SoftCapCall {
  View x;
  i32 divides;
  float inner;
  float outer;
};

/// A beta of AdamW, in the forms that a float cannot derive from each other without loss.
struct MomentDecay {
  float kept;
  float added;
  float logarithm;
};

struct AdamWCall {
  View parameter;
  View mean;
  View mean_square;
  View gradient;
  MomentDecay of_mean;
  MomentDecay of_square;
  float epsilon;
  float weight_decay;
};

}  // namespace treadle::gpu
