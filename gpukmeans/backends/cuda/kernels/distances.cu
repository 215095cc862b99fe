// Tables of distances from rows to centres. The grid's second axis goes through the centres.
#include "costs.cuh"
#include "differences.cuh"

// The reference itself: one chain of additions, in column order.
struct Reference {
  using Number = double;
  using Center = double;
  __device__ double cell(const Rows& rows, i64 row, int, int column) const {
    return rows.at(row, column);
  }
  __device__ static double center(double value) { return value; }
  __device__ static double open(double total) { return total; }
  __device__ static double close(double, double chain) { return chain; }
  __device__ static double add(double chain, double cell, double center) {
    return __dadd_rn(chain, reference_term(cell, center, IS_L2));
  }
};

// out (n, k) gets the reference distances to centers (k, d).
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    distances(ROWS, const double* centers, int k, double* out) {
  const i64 row = thread_number();
  for (i64 first = blockIdx.y * GROUP; first < k; first += gridDim.y * GROUP) {
    double totals[GROUP];
    accumulate(Reference{}, THE_ROWS, centers + first * d, k - first, totals);
#pragma unroll
    for (int i = 0; i < GROUP; i++)
      if (row < n && first + i < k) out[row * k + first + i] = totals[i];
  }
}

// Pairs of floats, on normalized values. It is for cells that a float holds.
struct Pairs {
  using Number = Pair;
  using Center = Pair;
  const Real* shifts;
  const Pair* factors;

  __device__ Pair cell(const Rows& rows, i64 row, int line, int column) const {
    const float value = to_real(rows.bits(row, column));
    const Pair scaled = Pair::product(value, factors[line].high);
    return Pair{scaled.high, fmaf(value, factors[line].low, scaled.low)} +
           Pair{float(shifts[column]), 0};
  }
  __device__ static Pair center(Pair value) { return -value; }
  __device__ static Pair open(Pair) { return {}; }
  __device__ static Pair close(Pair total, Pair chain) { return total + chain; }
  __device__ static Pair add(Pair chain, Pair cell, Pair minus_center) {
    const Pair difference = cell + minus_center;
    if (IS_L2) return chain + difference.squared();
    return chain + (difference.rounded() < 0 ? -difference : difference);
  }
};

// A bound on the error of a `total` of Pairs, for a row of at most this `length`.
//
// Only low parts round, each time by 2^-24 of their total so far. Those of the differences come to
// under 2^-23 (|x| + |c|), where |c| <= |x| + |x - c|. Each addition of high parts leaves one more,
// of under 2^-24 of the total. The spare steps, and the term in d, cover the rounding of the
// inputs, the reference's own, and underflow.
__device__ inline float error_of(float total, float length, int d) {
  const float steps = 2 * (min(d, WIDTH) + d / WIDTH) + 16, distance = root(total);
  const float lows = 0x1p-22f * (2 * length + distance) + d * 0x1p-46f;
  const float of_terms = IS_L2 ? 2 * lows * (distance + 2 * lows) : lows;
  return steps * 0x1p-24f * (of_terms + steps * 0x1p-25f * total);
}

// The float that the total, or its root, rounds to. It is 0 if the error leaves that open.
__device__ inline float surely_rounded(Pair total, float length, int d, bool takes_root) {
  Pair value = Pair::sum(total.high, total.low);
  float error = error_of(value.high, length, d);
  if (takes_root) {  // One step of Newton's method.
    const float guess = sqrtf(value.high);
    value = {guess, (fmaf(-guess, guess, value.high) + value.low) / (2 * guess)};
    error /= guess;
  }
  error += 0x1p-43f * value.high;  // For Newton's step, and the reference's rounding of the root.
  const float least = value.high + (value.low - error), most = value.high + (value.low + error);
  return least == most ? least : 0;
}

// out (n, k) gets the reference distances to centers (k, d), converted and then rounded to float32.
// Float64 finds only those that lie too near the middle between two floats. rounded (k, d) is from
// `round_centers`, and `unit` is what a normalized distance of 1 stands for.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    float32_distances(ROWS, double factor, const Real* shifts, const float2* norms,
                      const Pair* rounded, const double* centers, int k, int conversion,
                      double unit, float* out) {
  __shared__ Pair factors[THREADS];
  const Rows rows = THE_ROWS;
  const i64 row = min(thread_number(), n - 1);
  const Pair own = factors[threadIdx.x] = Pair::of(scales ? factor * scales[row] : factor);
  // Within this range, what is flushed to zero is negligible. A row with no direction is outside.
  const bool in_range = own.high > 0x1p-60f && own.high < 0x1p60f;
  // A row that is scaled to length 1 rounds before it is shifted.
  const float length = root(norms[row].x) + (scales ? 2 * float(factor) : 0), narrow_unit = unit;
  for (i64 first = blockIdx.y * GROUP; first < k; first += gridDim.y * GROUP) {
    Pair totals[GROUP];
    accumulate(Pairs{shifts, factors}, rows, rounded + first * d, k - first, totals);
    if (thread_number() >= n) continue;
    unsigned open = 0;
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
      if (first + i >= k) break;
      const float found = narrow_unit * surely_rounded(totals[i], length, d, conversion == ROOT);
      out[row * k + first + i] = found;
      open |= !(in_range && found > 0x1p-120f && found < 0x1p120f) << i;
    }
    for (; open; open &= open - 1) {
      const i64 center = first + __ffs(open) - 1;
      out[row * k + center] =
          narrow(converted(rows.distance(row, centers + center * d, IS_L2), conversion));
    }
  }
}
