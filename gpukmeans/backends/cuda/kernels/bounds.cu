// Skipping the rows that cannot have changed cluster. Hamerly, "Making k-means even faster" (2010).
//
// A row's gap is a bound under how much farther every other centre is than its own, as a plain,
// normalized distance. The filter finds it, and it shrinks by as much as the centres then drift.
#include "rows.cuh"
#include "shortlist.cuh"

// drifts (k) gets a bound above how far each of centers (k, d) lies from previous (k, d), which
// then becomes a copy of it. A warp looks after each centre. It also empties the list of rows.
extern "C" __global__ void measure_drifts(const double* centers, int k, int d, double factor,
                                          int is_l2, double* previous, float* drifts,
                                          u64* n_listed, const i64* status) {
  const i64 center = thread_number() / 32;
  if (halted(status) || center >= k) return;
  double total = 0;
  for (i64 cell = center * d + lane(); cell < (center + 1) * d; cell += 32) {
    total += reference_term((centers[cell] - previous[cell]) * factor, 0, is_l2);
    previous[cell] = centers[cell];
  }
  total = warp_sum(total);
  if (lane() == 0) drifts[center] = 1.001 * (is_l2 ? sqrt(total) : total) + 1e-30;
  if (thread_number() == 0) *n_listed = 0;
}

// Shrinks gaps (n), and adds each row whose gap has closed to listed (n), in no order.
extern "C" __global__ void list_unsettled(i64 n, const int* labels, const float* drifts, int k,
                                          float* gaps, i64* listed, u64* n_listed,
                                          const i64* status) {
  if (halted(status)) return;
  float farthest = 0;
  for (int center = lane(); center < k; center += 32) farthest = fmaxf(farthest, drifts[center]);
  farthest = warp_max(farthest);
  const i64 row = thread_number();
  if (row < n) gaps[row] = __fsub_rd(gaps[row], __fadd_ru(drifts[labels[row]], farthest));
  const unsigned unsettled = __ballot_sync(WARP, row < n && !(gaps[row] > 0));
  u64 first = 0;
  if (unsettled && lane() == 0) first = atomicAdd(n_listed, u64(__popc(unsettled)));
  first = __shfl_sync(WARP, first, 0);
  if (unsettled >> lane() & 1) listed[first + __popc(unsettled & ~(~0u << lane()))] = row;
}

// out (size, pieces) gets a batch's rows as the filter multiplies or subtracts them, with zeros
// after the last column. A cell takes OPERAND_BYTES: as a byte it is unchanged, and as float16 or
// float32 it is normalized. A piece is 16 bytes, and `lanes` threads share a row.
extern "C" __global__ void gather(ROWS, double factor, const Real* shifts, BATCH, int pieces,
                                  int lanes, uint4* out, const i64* status) {
  constexpr int CELLS = 16 / OPERAND_BYTES;
  if (halted(status)) return;
  const Batch batch = THE_BATCH;
  const Rows rows = THE_ROWS;
  const int rows_at_once = gridDim.x * blockDim.x / lanes;
  for (i64 place = thread_number() / lanes; place < batch.size; place += rows_at_once) {
    const i64 row = batch.row(place);
    const Real row_factor = Normalization{factor, shifts}.factor_of(rows, row);
#pragma unroll 1
    for (int piece = lane() % lanes; piece < pieces; piece += lanes) {
      unsigned words[4] = {};
#pragma unroll
      for (int i = 0; i < CELLS; i++) {
        const int column = piece * CELLS + i, held = min(column, d - 1);
        const Bits bits = rows.bits(row, held);
        const float seen = Normalization::to_float32(bits, row_factor, shifts[held]);
        const unsigned code =
            CELLS == 16 ? bits : CELLS == 8 ? to_half(seen) : __float_as_uint(seen);
        if (column < d) words[i * OPERAND_BYTES / 4] |= code << 8 * (i * OPERAND_BYTES % 4);
      }
      out[place * pieces + piece] = make_uint4(words[0], words[1], words[2], words[3]);
    }
  }
}
