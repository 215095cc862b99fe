// Keeping a candidate, and drawing rows by cost.
#include "costs.cuh"

// Lowers costs (n) to those of one line of the table from `try_candidates`: the line at `choice`,
// or else the first.
extern "C" __global__ void lower_costs(const int* table, const i64* choice, i64 n,
                                       const double* weights, int conversion, int unseeded,
                                       double* costs) {
  const i64 row = thread_number();
  if (row >= n) return;
  const double cost = cost_of(table[(choice ? *choice : 0) * n + row], conversion, weights, row);
  if (unseeded || cost < costs[row]) costs[row] = cost;
}

// `units_for` of backends/array/costs.py, by one thread.
extern "C" __global__ void find_units(const double* largest, double least, double units_in_largest,
                                      double* units_per_cost) {
  *units_per_cost = __ddiv_rn(units_in_largest, *largest > least ? *largest : least);
}

// totals (segments) gets the integer total of costs (n) in each segment of rows, by one warp.
extern "C" __global__ void total_segments(const double* costs, i64 n, const double* units_per_cost,
                                          i64 segment, i64* totals) {
  const i64 first = thread_number() / 32 * segment, end = min(first + segment, n);
  if (first >= n) return;
  i64 total = 0;
#pragma unroll 4
  for (i64 row = first + lane(); row < end; row += 32)
    total += in_units(costs[row], *units_per_cost);
  total = warp_sum(total);
  if (lane() == 0) totals[first / segment] = total;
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

// drawn (count) gets the rows at fractions (count) of the running total of cost, by one warp each.
// With no cost left, it draws `otherwise`, or else the first row.
extern "C" __global__ void draw(const double* costs, i64 n, const double* units_per_cost,
                                i64 segment, const i64* totals, const double* fractions, i64 count,
                                const i64* otherwise, i64* drawn) {
  const i64 place = thread_number() / 32, segments = (n - 1) / segment + 1;
  if (place >= count) return;
  i64 total = 0, row = otherwise ? *otherwise : 0;
  for (i64 i = lane(); i < segments; i += 32) total += totals[i];
  total = warp_sum(total);
  if (total > 0) {
    i64 target = min(__double2ll_rz(__dmul_rn(fractions[place], __ll2double_rn(total))), total - 1);
    const i64 first = segment * locate([&](i64 i) { return totals[i]; }, 0, segments, target);
    const auto units_at = [&](i64 i) { return in_units(costs[i], *units_per_cost); };
    row = locate(units_at, first, min(first + segment, n), target);
  }
  if (lane() == 0) drawn[place] = row;
}
