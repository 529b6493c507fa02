enum Fold { kFoldSum, kFoldMax };

/// The maximum ignores NaN.
FUNCTION float fold(int how, float a, float b) { return how == kFoldSum ? a + b : fmax(a, b); }
