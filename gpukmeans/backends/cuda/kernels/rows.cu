// Passes over the rows in float64.
#include "rows.cuh"

// out (count, d) gets the rows at indices (count) as the metric sees them, or with no indices the
// first `count` rows.
extern "C" __global__ void take(ROWS, const i64* indices, i64 count, double* out) {
  const i64 cell = thread_number(), line = cell / d;
  if (line < count) out[cell] = THE_ROWS.at(indices ? indices[line] : line, cell % d);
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
