// Distances as sums over differences, with one thread for each row. The host defines IS_L2.
#include "pairs.cuh"
#include "rows.cuh"

constexpr int THREADS = 128, GROUP = 16, WIDTH = 32;

__device__ inline float root(float total) { return IS_L2 ? sqrtf(total) : total; }
__device__ inline float raise(float plain) { return IS_L2 ? plain * plain : plain; }

// Float32, on normalized values, with centres from `round_centers`. Each tile of columns starts a
// chain of its own, so that errors stay small.
struct Float32 {
  using Number = float;
  using Center = Pair;
  const Real *shifts, *factors;

  __device__ Float32(const Rows& rows, const Normalization& normalization) {
    __shared__ Real of_lines[THREADS];  // Finding one takes float64, so it is done once a row.
    of_lines[threadIdx.x] = normalization.factor_of(rows, min(thread_number(), rows.n - 1));
    shifts = normalization.shifts, factors = of_lines;
  }
  __device__ float cell(const Rows& rows, i64 row, int line, int column) const {
    return Normalization::to_float32(rows.bits(row, column), factors[line], shifts[column]);
  }
  __device__ static float center(Pair value) { return value.high; }
  __device__ static float open(float) { return 0; }
  __device__ static float close(float total, float chain) { return total + chain; }
  __device__ static float add(float chain, float cell, float center) {
    const float difference = cell - center;
    return IS_L2 ? fmaf(difference, difference, chain) : chain + fabsf(difference);
  }
};

template <class Number>
struct alignas(16) Four {
  Number of[4];
};

// From this thread's row to the first `count` centres, or GROUP of them. The whole block calls it.
template <class Arithmetic, class Number = typename Arithmetic::Number>
__device__ void accumulate(const Arithmetic& arithmetic, const Rows& rows,
                           const typename Arithmetic::Center* centers, int count,
                           Number (&totals)[GROUP]) {
  __shared__ Number tile[THREADS][WIDTH + 1];
  __shared__ Four<Number> staged[GROUP / 4][WIDTH];
  const i64 first = i64(blockIdx.x) * THREADS;
#pragma unroll
  for (int i = 0; i < GROUP; i++) totals[i] = {};
  for (int start = 0; start < rows.d; start += WIDTH) {
    const int width = min(WIDTH, rows.d - start), bits = bits_for(width);
    const int place = threadIdx.x & ((1 << bits) - 1), column = start + min(place, width - 1);
    __syncthreads();
#pragma unroll 8
    for (int line = threadIdx.x >> bits; line < THREADS; line += THREADS >> bits)
      tile[line][place] = arithmetic.cell(rows, min(first + line, rows.n - 1), line, column);
#pragma unroll 4
    for (int i = threadIdx.x >> bits; i < GROUP; i += THREADS >> bits)
      staged[i / 4][place].of[i % 4] =
          Arithmetic::center(centers[i64(min(i, count - 1)) * rows.d + column]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < GROUP; i += 4) {
      if (i >= count) break;
      Number chains[4];
#pragma unroll
      for (int j = 0; j < 4; j++) chains[j] = Arithmetic::open(totals[i + j]);
#pragma unroll 4
      for (int step = 0; step < width; step++) {
        const Number cell = tile[threadIdx.x][step];
        const Four<Number> four = staged[i / 4][step];
#pragma unroll
        for (int j = 0; j < 4; j++) chains[j] = Arithmetic::add(chains[j], cell, four.of[j]);
      }
#pragma unroll
      for (int j = 0; j < 4; j++) totals[i + j] = Arithmetic::close(totals[i + j], chains[j]);
    }
  }
}

// Calls visit(center, total) for each of centers (k, d) in turn. The whole block calls it.
template <class Visit>
__device__ void for_each_total(const Float32& arithmetic, const Rows& rows, const Pair* centers,
                               int k, Visit visit) {
  __shared__ float results[GROUP][THREADS];  // So that `visit` is compiled once, not GROUP times.
  for (int center = 0; center < k; center++) {
    if (center % GROUP == 0) {
      float totals[GROUP];
      accumulate(arithmetic, rows, centers + i64(center) * rows.d, k - center, totals);
#pragma unroll
      for (int i = 0; i < GROUP; i++) results[i][threadIdx.x] = totals[i];
    }
    visit(center, results[center % GROUP][threadIdx.x]);
  }
}

// Bounds on a normalized reference distance, given the float32 total. They also bound the total,
// given the distance.
//
// In plain distances, adding up costs 2^-24 of the result for each step of the longest chain.
// Rounding the row costs what measure_norms found, and rounding a centre c costs at most 2^-24 |c|,
// where |c| <= |x| + |x - c|. The spare steps cover the reference's rounding, and this code's.
struct ErrorBound {
  float relative, absolute;

  __device__ ErrorBound(float2 row, int d)
      : relative((min(d, WIDTH) + d / WIDTH + 16) * 0x1p-24f),
        absolute(row.y + 0x1p-23f * root(row.x) + 1e-12f) {
    relative += 2 * relative * relative;
  }

  __device__ float above(float total) const {
    const float limit = raise((root(total) + absolute) * (1 + relative));
    return limit < 1e30f ? limit : infinity();
  }

  __device__ float below(float total) const {
    return total < 1e30f ? raise(fmaxf(root(total) * (1 - relative) - absolute, 0)) : 0;
  }
};
