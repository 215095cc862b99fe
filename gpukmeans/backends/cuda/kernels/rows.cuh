// Rows of any dtype and strides, read in place, and the reference distance.
//
// The host defines CELL_BYTES, FLOATING, SIGNED and REAL, the narrowest float that holds a cell.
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
__device__ inline Real quick(Bits bits) {
  if constexpr (!FLOATING) return SIGNED ? Real(SignedBits(bits)) : Real(bits);
  else if constexpr (CELL_BYTES == 2) return from_half(bits);
  else if constexpr (CELL_BYTES == 4) return __uint_as_float(bits);
  else return __longlong_as_double(bits);
}

__device__ inline double exact(Bits bits) {
  return FLOATING && CELL_BYTES == 4 ? widen(bits) : double(quick(bits));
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

  __device__ Bits bits(i64 row, int column) const {
    return cells[row * row_step + column * column_step];
  }

  // A cell as the metric sees it.
  __device__ double at(i64 row, int column) const {
    double cell = exact(bits(row, column));
    return scales ? __dmul_rn(cell, scales[row]) : cell;
  }

  // By one thread, so it suits only rare cases.
  __device__ double reference(i64 row, const double* center, int is_l2) const {
    double total = 0;
#pragma unroll 8
    for (int column = 0; column < d; column++)
      total = __dadd_rn(total, reference_term(at(row, column), center[column], is_l2));
    return total;
  }
};

// A kernel's first parameters, and the Rows that they make.
#define ROWS const Bits* cells, i64 n, int d, i64 row_step, i64 column_step, const double* scales
#define THE_ROWS Rows{cells, n, d, row_step, column_step, scales}

// Filters see rows and centres scaled by a power of two, which keeps their range, and moved to an
// origin amid the data, which keeps their digits.
struct Frame {
  double zoom;
  const Real* shifts;

  __device__ double place(double value, int column) const {
    return fma(value, zoom, double(shifts[column]));
  }

  __device__ Real zoom_of(const Rows& rows, i64 row) const {
    return rows.scales ? Real(zoom * rows.scales[row]) : Real(zoom);
  }

  // Every filter rounds a cell in this one way, so that size_rows can measure the error.
  __device__ static float place_quickly(Bits bits, Real row_zoom, Real shift) {
    return float(fma(quick(bits), row_zoom, shift));
  }

  __device__ float place_quickly(const Rows& rows, i64 row, int column) const {
    return place_quickly(rows.bits(row, column), zoom_of(rows, row), shifts[column]);
  }
};
