// Trying candidates for the next seed.
#include "costs.cuh"
#include "differences.cuh"

// gains (problems, count) starts as zeros, and gets how far each of candidates (problems, count, d)
// would lower the total of costs (problems, n), exactly as ArrayCosts.gains finds it. table
// (problems, count, n) gets each coarse distance, or a smaller one that is still too large to lower
// the row's cost. `unseeded` says that the costs are not yet those of any centre. `rounded` is from
// `round_centers`, and `unit` is what a normalized total of 1 stands for.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    try_candidates(ROWS, double factor, const Real* shifts, const float2* norms,
                   const Pair* rounded, const double* candidates, int count, double unit,
                   const double* weights, int conversion, const double* costs, int unseeded,
                   const double* units_per_cost, int* table, u64* gains) {
  const Rows rows = THE_ROWS.of_problem();
  const i64 row = min(thread_number(), n - 1), of_all = problem() * n + row;
  const i64 first = problem() * count;
  const ErrorBound bound(norms[of_all], d);
  const double present = costs[of_all];
  const auto judge = [&](int number, float total) {
    const i64 candidate = first + number;
    const double least = bound.below(total) * unit, most = bound.above(total) * unit;
    int distance = least > 1e-290 ? coarse(least) : 0;
    const bool known = distance && distance == coarse(most);
    if (!known && (unseeded || cost_of(distance, conversion, weights, of_all) < present))
      distance = coarse(rows.reference(row, candidates + candidate * d, IS_L2));

    i64 gain = 0;
    if (thread_number() < n) {
      table[candidate * n + row] = distance;
      const double fall = __dsub_rn(present, cost_of(distance, conversion, weights, of_all));
      if (fall > 0) gain = in_units(fall, units_per_cost[problem()]);
    }
    gain = warp_sum(gain);
    if (gain && lane() == 0) atomicAdd(gains + candidate, u64(gain));
  };
  for_each_total(Float32(rows, {factor, shifts}), rows, rounded + first * d, count, judge);
}
