// Seeding's costs, as backends/array/costs.py defines them.
#include "common.cuh"

enum Conversion { NONE, HALF, ROOT };  // As in core/metric.py.

// A reference distance cut to 8 binary digits fits in the upper word of its double.
__device__ inline int coarse(double distance) { return __double2hiint(distance) & ~0x1fff; }

__device__ inline double cost_of(int coarse_distance, int conversion, const double* weights,
                                 i64 row) {
  double cost = __hiloint2double(coarse_distance, 0);
  if (conversion == HALF) cost = __dmul_rn(cost, 0.5);
  if (conversion == ROOT) cost = __dsqrt_rn(cost);
  return weights ? __dmul_rn(cost, weights[row]) : cost;
}

__device__ inline i64 in_units(double cost, double units_per_cost) {
  return __double2ll_rz(__dmul_rn(cost, units_per_cost));
}
