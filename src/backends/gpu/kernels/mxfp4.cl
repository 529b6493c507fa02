/// 2^(exponent - 128). The lowest two are subnormal.
FUNCTION float mxfp4_scale(u32 exponent) {
  return as_float(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
}
