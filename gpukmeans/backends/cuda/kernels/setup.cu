// What is measured once, before any search. No pass over the rows takes float64 for a float32 cell.
#include "pairs.cuh"
#include "rows.cuh"

// The extent of each problem's cells. Magnitudes sort as their bits do, with NaN on top. found
// (problems, 2) starts as zeros, and gets the float64 bits of the largest, and the complement of
// those of the smallest nonzero one.
extern "C" __global__ void measure(ROWS, u64* found) {
  const Rows rows = THE_ROWS.of_problem();
  const bool flat = column_step == 1 && row_step == d;
  constexpr Bits ALL = ~Bits(0);
  Bits largest = 0, under_smallest = ALL;
#pragma unroll 4
  for (i64 cell = thread_number(); cell < n * d; cell += i64(gridDim.x) * blockDim.x) {
    Bits size = flat ? rows.cells[cell] : rows.bits(cell / d, cell % d);
    if (FLOATING) size &= ALL >> 1;
    if (SIGNED && SignedBits(size) < 0) size = Bits(0) - size;
    largest = max(largest, size);
    under_smallest = min(under_smallest, Bits(size - 1));  // Zero wraps round, and so never wins.
  }
  const auto as_float64 = [](Bits size) -> u64 {
    return __double_as_longlong(FLOATING ? to_double(size) : double(size));
  };
  const u64 most = warp_max(as_float64(largest));
  const u64 least = warp_max(under_smallest == ALL ? 0 : ~as_float64(under_smallest + 1));
  found += 2 * problem();
  if (lane() == 0) atomicMax(found, most), atomicMax(found + 1, least);
}

// totals (2, d) starts as zeros, and gets each column's sum and sum of squares, once normalized. A
// thread adds `run` rows of a column as a Pair, so the error is under 3 (run 2^-24)^2 of the
// magnitudes' sum, short of underflow. It is for unscaled cells that a float holds.
extern "C" __global__ void measure_moments(ROWS, double factor, const Real* shifts, int run,
                                           double* totals) {
  const int column = thread_number() % d;
  const i64 first = thread_number() / d * run, end = min(first + run, n);
  if (first >= n) return;
  const float narrow_factor = factor, shift = shifts[column];
  Pair sum{}, squares{};
#pragma unroll 4
  for (i64 row = first; row < end; row++) {
    const float value = to_real(THE_ROWS.bits(row, column));
    const Pair cell = Pair::sum(__fmul_rn(value, narrow_factor), shift);
    sum = sum + cell, squares = squares + cell.squared();
  }
  atomicAdd(totals + column, double(sum.high) + sum.low);
  atomicAdd(totals + d + column, double(squares.high) + squares.low);
}

// norms (n) gets two values for each row, once it is normalized and rounded to float32 or, with
// `halves`, to float16. The first is its squared L2 norm or its L1 norm, to within a share 2^-21.
// The second is an upper bound on how far the rounding moved it. Overflow leaves NaN or infinity,
// and a filter then shortlists every centre. `width` lanes share a row.
extern "C" __global__ void measure_norms(ROWS, double factor, const Real* shifts, int is_l2,
                                         int halves, int width, float2* norms) {
  const Rows rows = THE_ROWS;
  const i64 wanted = thread_number() / width, row = min(wanted, n - 1);
  const Real row_factor = Normalization{factor, shifts}.factor_of(rows, row);
  // A subnormal cell, factor or result is flushed to zero, and a scaled row's factor is rounded.
  constexpr Real FLUSHED = sizeof(Real) == 4 ? 0x1p-126 : 0;
  const float underflow = FLUSHED * row_factor + 1e-18f;
  const Real of_scaling = scales ? Real(0x1p-23) * row_factor + FLUSHED : 0;
  Pair norm{}, error{};
#pragma unroll 2
  for (int column = lane() % width; column < d; column += width) {
    const Bits bits = rows.bits(row, column);
    const float single = Normalization::to_float32(bits, row_factor, shifts[column]);
    const float seen = halves ? from_half(to_half(single)) : single;
    const float moved = fabsf(seen - single) + 0x1p-24f * fabsf(single) + underflow +
                        float(of_scaling * fabs(to_real(bits)));
    norm = norm + Pair{is_l2 ? seen * seen : fabsf(seen), 0};
    error = error + Pair{is_l2 ? moved * moved : moved, 0};
  }
  const float size = warp_sum(norm.rounded(), width), moved = warp_sum(error.rounded(), width);
  if (wanted < n && lane() % width == 0)
    norms[row] = make_float2(size, 1.01f * (is_l2 ? sqrtf(moved) : moved));
}

// rounded (count) gets the normalized cells of some centres of d columns.
extern "C" __global__ void round_centers(const double* centers, i64 count, int d, double factor,
                                         const Real* shifts, Pair* rounded, const i64* status) {
  const i64 cell = thread_number();
  if (halted(status) || cell >= count) return;
  rounded[cell] = Pair::of(Normalization{factor, shifts}.apply(centers[cell], cell % d));
}
