// Distances as sums over differences, with one thread for each row. The host defines IS_L2.
#include "costs.cuh"
#include "rows.cuh"
#include "shortlist.cuh"

constexpr int THREADS = 128, BLOCKS_AT_ONCE = 4, GROUP = 16, WIDTH = 32;

// The reference itself: one chain of additions, in column order.
struct Reference {
  using Number = double;
  __device__ double cell(const Rows& rows, i64 row, int column) const {
    return rows.at(row, column);
  }
  __device__ double center(double value, int) const { return value; }
  __device__ static double open(double total) { return total; }
  __device__ static double close(double, double chain) { return chain; }
  __device__ static double add(double chain, double cell, double center) {
    return __dadd_rn(chain, reference_term(cell, center, IS_L2));
  }
};

// Float32, on normalized values. Each tile of columns starts a chain of its own, so that errors
// stay small.
struct Float32 {
  using Number = float;
  Normalization normalization;
  __device__ float cell(const Rows& rows, i64 row, int column) const {
    return normalization.to_float32(rows, row, column);
  }
  __device__ float center(double value, int column) const {
    return normalization.apply(value, column);
  }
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
__device__ void accumulate(const Arithmetic& arithmetic, const Rows& rows, const double* centers,
                           int count, Number (&totals)[GROUP]) {
  __shared__ Number tile[THREADS][WIDTH + 1];
  __shared__ Four<Number> staged[GROUP / 4][WIDTH];
  const i64 first = i64(blockIdx.x) * THREADS;
#pragma unroll
  for (int i = 0; i < GROUP; i++) totals[i] = 0;
  for (int start = 0; start < rows.d; start += WIDTH) {
    const int width = min(WIDTH, rows.d - start), bits = bits_for(width);
    const int place = threadIdx.x & ((1 << bits) - 1), column = start + min(place, width - 1);
    __syncthreads();
#pragma unroll 8
    for (int line = threadIdx.x >> bits; line < THREADS; line += THREADS >> bits)
      tile[line][place] = arithmetic.cell(rows, min(first + line, rows.n - 1), column);
#pragma unroll 4
    for (int i = threadIdx.x >> bits; i < GROUP; i += THREADS >> bits)
      staged[i / 4][place].of[i % 4] =
          arithmetic.center(centers[i64(min(i, count - 1)) * rows.d + column], column);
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

// Bounds on a normalized reference distance, from the float32 total, and the other way round.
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

  __device__ static float root(float total) { return IS_L2 ? sqrtf(total) : total; }
  __device__ static float raise(float plain) { return IS_L2 ? plain * plain : plain; }

  __device__ float above(float total) const {
    const float limit = raise((root(total) + absolute) * (1 + relative));
    return limit < 1e30f ? limit : infinity();
  }

  __device__ float below(float total) const {
    return total < 1e30f ? raise(fmaxf(root(total) * (1 - relative) - absolute, 0)) : 0;
  }
};

// out (n, k) gets the reference distance from each row to each of centers (k, d). The grid's second
// axis goes through the centres.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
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

// The filter for Manhattan distance, and for narrow rows, where float16 would hold too few digits.
// It writes masks (words, n) and labels (n) as shortlist.cuh describes. Each row's nearest of
// centers (k, d), and any that ties with it, is on its shortlist.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    shortlist(ROWS, double factor, const Real* shifts, const float2* norms, const double* centers,
              int k, unsigned* masks, int* labels, const i64* status) {
  if (halted(status)) return;
  const i64 row = thread_number();
  const ErrorBound bound(norms[min(row, n - 1)], d);
  Shortlist list = Shortlist::empty();
  for (int word = 0; word <= (k - 1) / GROUP; word++) {
    const int count = k - word * GROUP;
    float scores[GROUP];
    accumulate(Float32{{factor, shifts}}, THE_ROWS, centers + i64(word) * GROUP * d, count, scores);
#pragma unroll
    for (int i = 0; i < GROUP; i++)
      if (i >= count) scores[i] = infinity();
    const float least = least_of(scores, list.best), limit = bound.above(bound.above(least));
    list.advance(least, limit, word);
    const unsigned mask = list.note(scores, limit, word);
    if (row < n) masks[word * n + row] = mask;
  }
  if (row < n) labels[row] = list.label();
}

// Tries candidates (count, d) for the next seed. gains (count) starts as zeros, and gets how far
// each would lower the total of costs (n), exactly as ArrayCosts.gains finds it. table (count, n)
// gets each coarse distance, or a smaller one that is still too large to lower the row's cost.
// `unseeded` says that the costs are not yet those of any centre.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    try_candidates(ROWS, double factor, const Real* shifts, const float2* norms,
                   const double* candidates, int count, const double* weights, int conversion,
                   const double* costs, int unseeded, const double* units_per_cost, int* table,
                   u64* gains) {
  __shared__ float results[GROUP][THREADS];
  const Rows rows = THE_ROWS;
  const i64 row = min(thread_number(), n - 1);
  const ErrorBound bound(norms[row], d);
  const double unscale = IS_L2 ? 1 / factor / factor : 1 / factor, present = costs[row];
  for (int candidate = 0; candidate < count; candidate++) {
    const double* values = candidates + i64(candidate) * d;
    if (candidate % GROUP == 0) {
      float totals[GROUP];
      accumulate(Float32{{factor, shifts}}, rows, values, count - candidate, totals);
#pragma unroll
      for (int i = 0; i < GROUP; i++) results[i][threadIdx.x] = totals[i];
    }
    const float total = results[candidate % GROUP][threadIdx.x];
    const double least = bound.below(total) * unscale, most = bound.above(total) * unscale;
    int distance = least > 1e-290 ? coarse(least) : 0;
    const bool known = distance && distance == coarse(most);
    if (!known && (unseeded || cost_of(distance, conversion, weights, row) < present))
      distance = coarse(rows.reference(row, values, IS_L2));

    i64 gain = 0;
    if (thread_number() < n) {
      table[candidate * n + row] = distance;
      const double fall = __dsub_rn(present, cost_of(distance, conversion, weights, row));
      if (fall > 0) gain = in_units(fall, *units_per_cost);
    }
    gain = warp_sum(gain);
    if (gain && lane() == 0) atomicAdd(gains + candidate, u64(gain));
  }
}
