// From reference distances to costs, and to seeding's as backends/array/costs.py defines them.
#include "common.cuh"

enum Conversion { NONE, HALF, ROOT };  // As in core/metric.py.

template <class Number>
__device__ Number converted(Number distance, int conversion) {
  if constexpr (sizeof(Number) == 4)
    return conversion == ROOT ? sqrtf(distance) : conversion == HALF ? distance / 2 : distance;
  else if (conversion == ROOT) return __dsqrt_rn(distance);
  else return conversion == HALF ? __dmul_rn(distance, 0.5) : distance;
}

// A reference distance cut to 8 binary digits fits in the upper word of its double.
__device__ inline int coarse(double distance) { return __double2hiint(distance) & ~0x1fff; }

__device__ inline double cost_of(int coarse_distance, int conversion, const double* weights,
                                 i64 row) {
  const double cost = converted(__hiloint2double(coarse_distance, 0), conversion);
  return weights ? __dmul_rn(cost, weights[row]) : cost;
}

__device__ inline i64 in_units(double cost, double units_per_cost) {
  return __double2ll_rz(__dmul_rn(cost, units_per_cost));
}
