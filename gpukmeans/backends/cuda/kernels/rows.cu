// Passes over the rows in float64.
#include "rows.cuh"

// The extent of the cells. Magnitudes sort as their bits do, with NaN on top. found (2) starts as
// zeros, and gets the bits of the largest, and the complement of those of the smallest nonzero one.
extern "C" __global__ void measure(ROWS, u64* found) {
  const Rows rows = THE_ROWS;
  const bool flat = column_step == 1 && row_step == d;
  u64 largest = 0, smallest = 0;
#pragma unroll 4
  for (i64 cell = thread_number(); cell < n * d; cell += i64(gridDim.x) * blockDim.x) {
    Bits bits = flat ? cells[cell] : rows.bits(cell / d, cell % d);
    u64 size = u64(__double_as_longlong(to_double(bits))) << 1 >> 1;
    largest = max(largest, size);
    if (size) smallest = max(smallest, ~size);
  }
  largest = warp_max(largest);
  smallest = warp_max(smallest);
  if (lane() == 0) atomicMax(found, largest), atomicMax(found + 1, smallest);
}

// out (count, d) gets the rows at indices (count) as the metric sees them, or with no indices the
// first `count` rows.
extern "C" __global__ void take(ROWS, const i64* indices, i64 count, double* out) {
  const i64 cell = thread_number(), line = cell / d;
  if (line < count) out[cell] = THE_ROWS.at(indices ? indices[line] : line, cell % d);
}

// norms (n) gets two values for each row, once it is normalized and rounded to float32 or, with
// `halves`, to float16. The first is its squared L2 norm or its L1 norm. The second is an upper
// bound on how far the rounding moved it. Overflow leaves NaN or infinity, and a filter then
// shortlists every centre. `width` lanes share a row.
extern "C" __global__ void measure_norms(ROWS, double factor, const Real* shifts, int is_l2,
                                         int halves, int width, float2* norms) {
  const Rows rows = THE_ROWS;
  const Normalization normalization{factor, shifts};
  const i64 wanted = thread_number() / width, row = min(wanted, n - 1);
  double norm = 0, error = 0;
#pragma unroll 4
  for (int column = lane() % width; column < d; column += width) {
    float seen = normalization.to_float32(rows, row, column);
    if (halves) seen = from_half(to_half(seen));
    norm += reference_term(seen, 0, is_l2);
    error += reference_term(seen, normalization.apply(rows.at(row, column), column), is_l2);
  }
  norm = warp_sum(norm, width);
  error = warp_sum(error, width);
  if (wanted < n && lane() % width == 0)
    norms[row] = make_float2(norm, 1.001 * (is_l2 ? sqrt(error) : error));
}

// out (n) gets the reference distance from each row to centers[labels[row]]; centers is (k, d).
// A warp reads a tile of 32 rows along the rows, and then each lane adds up one of them in order.
extern "C" __global__ void __launch_bounds__(128)
    own_distances(ROWS, const double* centers, const int* labels, int is_l2, double* out) {
  __shared__ double tiles[4][32][33];
  const Rows rows = THE_ROWS;
  auto& terms = tiles[threadIdx.x / 32];
  const i64 first = thread_number() - lane();
  if (first >= n) return;
  double total = 0;
  for (int start = 0; start < d; start += 32) {
    const int width = min(32, d - start), bits = bits_for(width);
    const int place = lane() & ((1 << bits) - 1), column = start + min(place, width - 1);
#pragma unroll 8
    for (int line = lane() >> bits; line < 32; line += 32 >> bits) {
      const i64 row = min(first + line, n - 1);
      const double center = centers[i64(labels[row]) * d + column];
      terms[line][place] = reference_term(rows.at(row, column), center, is_l2);
    }
    __syncwarp();
    for (int i = 0; i < width; i++) total = __dadd_rn(total, terms[lane()][i]);
    __syncwarp();
  }
  if (first + lane() < n) out[first + lane()] = total;
}

// The nearest centre to one row, among those that a warp offers in rising order of index.
struct NearestCandidate {
  const Rows& rows;
  const double* centers;
  i64 row;
  int is_l2;
  int winner = -1;
  double least = 0;

  __device__ void offer(int center) {
    const double* values = centers + i64(center) * rows.d;
    double distance = 0;
#pragma unroll 8
    for (int column = lane(); column < rows.d; column += 32)
      distance += reference_term(rows.at(row, column), values[column], is_l2);
    distance = warp_sum(distance);
    if (winner < 0 || beats_winner(center, distance)) winner = center, least = distance;
  }

  // These sums have the reference's terms in another order, so each is within a share d 2^-52 of
  // it. If two are closer than that allows, the reference itself decides.
  __device__ bool beats_winner(int center, double distance) const {
    if (fabs(distance - least) > least * rows.d * 0x1p-50 + 1e-305) return distance < least;
    double reference = 0;
    if (lane() < 2)
      reference = rows.reference(row, centers + i64(lane() ? center : winner) * rows.d, is_l2);
    const i64 order = __double_as_longlong(reference);
    const i64 held = __shfl_sync(WARP, order, 0);
    return __shfl_sync(WARP, order, 1) < held;
  }
};

// The exact recheck. Each negative entry of labels (n) stands for a row with several centres on its
// shortlist in masks (words, n): see shortlist.cuh. It becomes the nearest of centers (k, d) by the
// reference distance, or the lowest index in a tie. A warp looks after 8 rows.
extern "C" __global__ void recheck(ROWS, const double* centers, int k, int is_l2,
                                   const unsigned* masks, int word_centers, int* labels,
                                   const i64* status) {
  if (halted(status)) return;
  const Rows rows = THE_ROWS;
  const i64 first = thread_number() / 32 * 8;
  const int label = lane() < 8 && first + lane() < n ? labels[first + lane()] : 0;
  const int n_words = (k - 1) / word_centers + 1;
  for (unsigned undecided = __ballot_sync(WARP, label < 0); undecided; undecided &= undecided - 1) {
    const int owner = __ffs(undecided) - 1;
    NearestCandidate nearest{rows, centers, first + owner, is_l2};
    for (int word = ~__shfl_sync(WARP, label, owner); word < n_words; word += 32) {
      const unsigned mine = word + lane() < n_words ? masks[(word + lane()) * n + nearest.row] : 0;
      for (unsigned held = __ballot_sync(WARP, mine != 0); held; held &= held - 1) {
        const int holder = __ffs(held) - 1;
        for (unsigned mask = __shfl_sync(WARP, mine, holder); mask; mask &= mask - 1) {
          const int center = (word + holder) * word_centers + __ffs(mask) - 1;
          if (center < k) nearest.offer(center);
        }
      }
    }
    if (lane() == owner) labels[nearest.row] = nearest.winner;
  }
}
