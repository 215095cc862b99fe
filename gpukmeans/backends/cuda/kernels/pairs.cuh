// Numbers of about 48 binary digits, as two floats. On most cards they far outrun float64.
// Dekker, "A floating-point technique for extending the available precision" (1971).

struct alignas(8) Pair {
  float high, low;

  __device__ static Pair of(double value) { return {float(value), float(value - float(value))}; }

  // Both are exact, short of underflow and overflow. The intrinsics are never fused.
  __device__ static Pair sum(float a, float b) {
    const float high = __fadd_rn(a, b), of_b = __fsub_rn(high, a);
    return {high, __fadd_rn(__fsub_rn(a, __fsub_rn(high, of_b)), __fsub_rn(b, of_b))};
  }
  __device__ static Pair product(float a, float b) {
    const float high = __fmul_rn(a, b);
    return {high, fmaf(a, b, -high)};
  }

  // These round only the low parts, twice each. After cancellation, `low` may exceed `high`.
  __device__ Pair operator+(Pair other) const {
    const Pair highs = sum(high, other.high);
    return {highs.high, highs.low + (low + other.low)};
  }
  __device__ Pair squared() const {
    const Pair highs = product(high, high);
    return {highs.high, fmaf(low, fmaf(2.0f, high, low), highs.low)};
  }

  __device__ Pair operator-() const { return {-high, -low}; }
  __device__ float rounded() const { return high + low; }
};
