// Keeping a candidate, and drawing rows by cost.
#include "costs.cuh"

extern "C" __global__ void lower_costs(const int* table, const i64* choice, i64 n,
                                       const double* weights, int kind, int fresh, double* costs) {
  const i64 row = thread_number();
  if (row >= n) return;
  const double cost = cost_of(table[(choice ? *choice : 0) * n + row], kind, weights, row);
  if (fresh || cost < costs[row]) costs[row] = cost;
}

// One warp totals each stretch of rows.
extern "C" __global__ void total_stretches(const double* costs, i64 n, const double* units_per_cost,
                                           i64 stretch, i64* totals) {
  const i64 first = thread_number() / 32 * stretch, end = min(first + stretch, n);
  if (first >= n) return;
  i64 total = 0;
#pragma unroll 4
  for (i64 row = first + lane(); row < end; row += 32)
    total += in_units(costs[row], *units_per_cost);
  total = warp_sum(total);
  if (lane() == 0) totals[first / stretch] = total;
}

// The first place where the running total passes `target`, which is left relative to that place.
template <class Values>
__device__ i64 locate(Values value_at, i64 first, i64 end, i64& target) {
  for (; first < end; first += 32) {
    const i64 value = first + lane() < end ? value_at(first + lane()) : 0;
    i64 running = value;
    for (int step = 1; step < 32; step *= 2) {
      const i64 before = __shfl_up_sync(WARP, running, step);
      if (lane() >= step) running += before;
    }
    if (const unsigned past = __ballot_sync(WARP, running > target)) {
      target -= __shfl_sync(WARP, running - value, __ffs(past) - 1);
      return first + __ffs(past) - 1;
    }
    target -= __shfl_sync(WARP, running, 31);
  }
  return end - 1;
}

// One warp for each fraction. With no cost left, it draws `otherwise`, or else the first row.
extern "C" __global__ void draw(const double* costs, i64 n, const double* units_per_cost,
                                i64 stretch, const i64* totals, const double* fractions, i64 count,
                                const i64* otherwise, i64* drawn) {
  const i64 place = thread_number() / 32, stretches = (n - 1) / stretch + 1;
  if (place >= count) return;
  i64 total = 0, row = otherwise ? *otherwise : 0;
  for (i64 i = lane(); i < stretches; i += 32) total += totals[i];
  total = warp_sum(total);
  if (total > 0) {
    i64 target = min(__double2ll_rz(__dmul_rn(fractions[place], __ll2double_rn(total))), total - 1);
    const i64 first = stretch * locate([&](i64 i) { return totals[i]; }, 0, stretches, target);
    const auto units_at = [&](i64 i) { return in_units(costs[i], *units_per_cost); };
    row = locate(units_at, first, min(first + stretch, n), target);
  }
  if (lane() == 0) drawn[place] = row;
}
