// Keeping a candidate, and drawing rows by cost.
#include "costs.cuh"

// Lowers costs (problems, n) to those of the candidate with the greatest gain, from the table and
// gains of `try_candidates`. Unless it is null, chosen (problems) gets that one's entry of `drawn`.
// With no table, costs stay as they are or, if `unseeded`, become the weights. units_per_cost
// (problems) gets `units_for` of backends/array/costs.py. scratch (problems, 2) is zeros between
// launches.
extern "C" __global__ void lower_costs(const int* table, const u64* gains, int count,
                                       const i64* drawn, i64* chosen, i64 n, const double* weights,
                                       int conversion, int unseeded, double* costs, double least,
                                       double units_in_largest, u64* scratch,
                                       double* units_per_cost) {
  i64 best = problem() * count;
  for (i64 other = best + 1; other < (problem() + 1) * count; other++)
    if (gains[other] > gains[best]) best = other;
  if (chosen && thread_number() == 0) chosen[problem()] = drawn[best];

  u64 largest = __double_as_longlong(least);  // No cost is negative, so they sort as their bits do.
#pragma unroll 1
  for (i64 row = thread_number(); row < n; row += i64(gridDim.x) * blockDim.x) {
    double& cost = costs[problem() * n + row];
    if (table) {
      const double offered = cost_of(table[best * n + row], conversion, weights, row);
      if (unseeded || offered < cost) cost = offered;
    } else if (unseeded) {
      cost = weights ? weights[row] : 1;
    }
    largest = max(largest, u64(__double_as_longlong(cost)) << 1 >> 1);  // Without the sign of -0.
  }
  largest = warp_max(largest);
  if (lane()) return;

  u64 *most = scratch + 2 * problem(), *finished = most + 1;
  atomicMax(most, largest);
  __threadfence();
  if (atomicAdd(finished, 1ull) != gridDim.x * (blockDim.x / 32) - 1) return;
  __threadfence();
  atomicExch(finished, 0ull);
  units_per_cost[problem()] =
      __ddiv_rn(units_in_largest, __longlong_as_double(atomicExch(most, 0ull)));
}

// totals (problems, segments) gets the integer total of cost in each segment of rows, by one warp.
extern "C" __global__ void total_segments(const double* costs, i64 n, const double* units_per_cost,
                                          i64 segment, i64* totals) {
  const i64 first = thread_number() / 32 * segment, end = min(first + segment, n);
  if (first >= n) return;
  costs += problem() * n, units_per_cost += problem();
  i64 total = 0;
#pragma unroll 4
  for (i64 row = first + lane(); row < end; row += 32)
    total += in_units(costs[row], *units_per_cost);
  total = warp_sum(total);
  if (lane() == 0) totals[problem() * ((n - 1) / segment + 1) + first / segment] = total;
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

// drawn (problems, count) gets the rows at fractions (count) of each running total of cost, by one
// warp each. With no cost left, it draws `otherwise`, or else the problem's first row.
extern "C" __global__ void draw(const double* costs, i64 n, const double* units_per_cost,
                                i64 segment, const i64* totals, const double* fractions, i64 count,
                                const i64* otherwise, i64* drawn) {
  const i64 place = thread_number() / 32, segments = (n - 1) / segment + 1;
  if (place >= count) return;
  costs += problem() * n, units_per_cost += problem(), totals += problem() * segments;
  i64 total = 0, row = otherwise ? *otherwise : 0;
  for (i64 i = lane(); i < segments; i += 32) total += totals[i];
  total = warp_sum(total);
  if (total > 0) {
    i64 target = min(__double2ll_rz(__dmul_rn(fractions[place], __ll2double_rn(total))), total - 1);
    const i64 first = segment * locate([&](i64 i) { return totals[i]; }, 0, segments, target);
    const auto units_at = [&](i64 i) { return in_units(costs[i], *units_per_cost); };
    row = locate(units_at, first, min(first + segment, n), target);
  }
  if (lane() == 0) drawn[problem() * count + place] = problem() * n + row;
}
