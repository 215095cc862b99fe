// Rows of any dtype and strides, read in place, and the reference distance.
//
// The host defines CELL_BYTES, FLOATING, BFLOAT, SIGNED and REAL, the narrowest float that holds a
// cell. A bfloat16 is the first half of a float32.
#include "common.cuh"
#include "ptx.cuh"

#if CELL_BYTES == 1
using Bits = unsigned char;
using SignedBits = signed char;
#elif CELL_BYTES == 2
using Bits = unsigned short;
using SignedBits = short;
#elif CELL_BYTES == 4
using Bits = unsigned;
using SignedBits = int;
#else
using Bits = u64;
using SignedBits = i64;
#endif
using Real = REAL;

// Arithmetic on the result may flush a subnormal, so only filters use it.
__device__ inline Real to_real(Bits bits) {
  if constexpr (!FLOATING) return SIGNED ? Real(SignedBits(bits)) : Real(bits);
  else if constexpr (BFLOAT) return __uint_as_float(unsigned(bits) << 16);
  else if constexpr (CELL_BYTES == 2) return from_half(bits);
  else if constexpr (CELL_BYTES == 4) return __uint_as_float(bits);
  else return __longlong_as_double(bits);
}

__device__ inline double to_double(Bits bits) {
  if (BFLOAT) return widen(unsigned(bits) << 16);
  return FLOATING && CELL_BYTES == 4 ? widen(bits) : double(to_real(bits));
}

// The intrinsics are never fused.
__device__ inline double reference_term(double cell, double center, int is_l2) {
  double difference = __dsub_rn(cell, center);
  return is_l2 ? __dmul_rn(difference, difference) : fabs(difference);
}

struct Rows {
  const Bits* cells;
  i64 n;
  int d;
  i64 row_step, column_step;
  const double* scales;  // Null unless rows are scaled to length 1.

  // In a stack, n is the number of rows in each problem, and none is scaled.
  __device__ Rows of_problem() const {
    return {cells + problem() * n * row_step, n, d, row_step, column_step, scales};
  }

  __device__ Bits bits(i64 row, int column) const {
    return cells[row * row_step + column * column_step];
  }

  // A cell as the metric sees it.
  __device__ double at(i64 row, int column) const {
    double cell = to_double(bits(row, column));
    return scales ? __dmul_rn(cell, scales[row]) : cell;
  }

  // The reference distance. One thread adds up the whole row, so it suits only rare cases.
  __device__ double reference(i64 row, const double* center, int is_l2) const {
    double total = 0;
#pragma unroll 8
    for (int column = 0; column < d; column++)
      total = __dadd_rn(total, reference_term(at(row, column), center[column], is_l2));
    return total;
  }

  // A row with no direction is at a right angle to every centre.
  __device__ bool is_blank(i64 row) const { return scales && !__double_as_longlong(scales[row]); }
  __device__ double distance(i64 row, const double* center, int is_l2) const {
    return is_blank(row) ? 2 : reference(row, center, is_l2);
  }
};

// A kernel's first parameters, and the Rows that they make: cells (n, d), and scales (n).
#define ROWS const Bits* cells, i64 n, int d, i64 row_step, i64 column_step, const double* scales
#define THE_ROWS Rows{cells, n, d, row_step, column_step, scales}

// Filters see rows and centres scaled by a power of two, so that they fit a narrow float's range,
// and moved to an origin amid the data, so that rounding loses fewer digits.
struct Normalization {
  double factor;
  const Real* shifts;

  __device__ double apply(double value, int column) const {
    return fma(value, factor, double(shifts[column]));
  }

  __device__ Real factor_of(const Rows& rows, i64 row) const {
    return rows.scales ? Real(factor * rows.scales[row]) : Real(factor);
  }

  // Every filter rounds a cell in this one way, so that measure_norms can bound the error.
  __device__ static float to_float32(Bits bits, Real row_factor, Real shift) {
    return float(fma(to_real(bits), row_factor, shift));
  }
};
