// Each row's COUNT cheapest centres, where a centre costs its distance and perhaps a price as well.
//
// Float32 keeps a few more than COUNT, and the reference then orders as many of those as it has to.
#include "costs.cuh"
#include "differences.cuh"

// The lowest values so far, in order, with ties to the lowest centre. A free place has centre -1.
template <class Value, int SIZE>
struct Lowest {
  Value values[SIZE];
  int centers[SIZE];

  __device__ Lowest() {
#pragma unroll
    for (int i = 0; i < SIZE; i++) values[i] = infinity(), centers[i] = -1;
  }

  __device__ void offer(Value value, int center) {
    if (value > values[SIZE - 1]) return;
    const auto precedes = [&](int i) {
      return value < values[i] || (value == values[i] && unsigned(center) < unsigned(centers[i]));
    };
#pragma unroll
    for (int i = SIZE - 1; i >= 0; i--) {
      if (i && precedes(i - 1)) values[i] = values[i - 1], centers[i] = centers[i - 1];
      else if (precedes(i)) values[i] = value, centers[i] = center;
    }
  }

  // Registers cannot be indexed, so a loop over the list takes the first each time.
  __device__ int pop() {
    const int first = centers[0];
#pragma unroll
    for (int i = 1; i < SIZE; i++) values[i - 1] = values[i], centers[i - 1] = centers[i];
    values[SIZE - 1] = infinity(), centers[SIZE - 1] = -1;
    return first;
  }
};

using Rough = Lowest<float, COUNT + 2>;
using Exact = Lowest<double, COUNT>;

// It begins with the `count` cheapest centres by `exact(center)`, but may lack some that are beyond
// `margin` of the least. `below(value)` is a bound under that of any centre with this rough value
// or a greater one.
template <class Below, class Cost>
__device__ Exact recheck(Rough& rough, int k, int count, double margin, Below below, Cost exact) {
  Exact found;
  // The last of the rough list only stands for the rest. If it is reached, all k are tried afresh.
  for (int turn = -(COUNT + 1); turn < k; turn++) {
    double limit = __dadd_rn(found.values[0], margin);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      if (i >= count - 1) limit = min(limit, found.values[i]);
    if (turn <= 0 && (rough.centers[0] < 0 || below(rough.values[0]) > limit)) break;
    if (turn == 0) found = Exact();
    const int center = turn < 0 ? rough.pop() : turn;
    found.offer(exact(center), center);
  }
  return found;
}

// The centres by distance alone. The whole block makes one.
struct ByDistance {
  Rows rows;
  i64 row;
  ErrorBound bound;
  Rough rough;

  __device__ ByDistance(const Rows& rows, const Normalization& normalization, const float2* norms,
                        const Pair* rounded, int k)
      : rows(rows), row(min(thread_number(), rows.n - 1)), bound(norms[row], rows.d) {
    // A total that has overflowed says nothing, and nor does that of a row with no direction.
    const float usable = rows.is_blank(row) ? 0 : 1e30f;
    for_each_total(Float32(rows, normalization), rows, rounded, k, [&](int center, float total) {
      rough.offer(total < usable ? total : 0, center);
    });
  }

  __device__ Exact exactly(const double* centers, int k, int count, double unit) {
    return recheck(
        rough, k, count, infinity(), [&](float total) { return bound.below(total) * unit; },
        [&](int center) { return rows.distance(row, centers + i64(center) * rows.d, IS_L2); });
  }
};

// out (n, 2, count) gets each row's nearest of centers (k, d), and the reference distances. rounded
// (k, d) is from `round_centers`, and `unit` is what a normalized total of 1 stands for.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    rank(ROWS, double factor, const Real* shifts, const float2* norms, const Pair* rounded,
         const double* centers, int k, double unit, int count, double* out) {
  ByDistance nearest(THE_ROWS, {factor, shifts}, norms, rounded, k);
  if (thread_number() >= n) return;
  const Exact found = nearest.exactly(centers, k, count, unit);
  out += nearest.row * 2 * count;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    if (i < count) out[i] = found.centers[i], out[count + i] = found.values[i];
}

// `ArrayPasses.label_stack`, for problems of n rows, with rounded and centers (problems, k, d).
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    label_stack(ROWS, double factor, const Real* shifts, const float2* norms, const Pair* rounded,
                const double* centers, int k, double unit, const bool* wanted, int* labels) {
  if (!wanted[problem()]) return;
  const i64 first = problem() * k;
  ByDistance nearest(THE_ROWS.of_problem(), {factor, shifts}, norms + problem() * n,
                     rounded + first * d, k);
  if (thread_number() >= n) return;
  const float least = nearest.rough.values[0], second = nearest.rough.values[1];
  const bool is_clear = least > 0 && nearest.bound.below(second) > nearest.bound.above(least);
  labels[problem() * n + nearest.row] =
      first + (is_clear ? nearest.rough.centers[0]
                        : nearest.exactly(centers + first * d, k, 1, unit).centers[0]);
}

// The arcs of `Points.shortlist`, in no order. n_arcs starts at 0 and counts them, and arc_rows,
// arc_clusters and arc_costs have room for COUNT + 1 a row. `unit` is what a normalized cost of 1
// stands for, and rough_prices (k) is prices (k) in those units, but no more than 1e30.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    list_arcs(ROWS, double factor, const Real* shifts, const float2* norms, const Pair* rounded,
              const double* centers, int k, int conversion, double unit, const float* rough_prices,
              const double* prices, const int* labels, const double* margins, unsigned* n_arcs,
              i64* arc_rows, int* arc_clusters, double* arc_costs) {
  const Rows rows = THE_ROWS;
  const i64 row = min(thread_number(), n - 1);
  const ErrorBound bound(rows.is_blank(row) ? make_float2(0, infinity()) : norms[row], d);
  Rough rough;
  float least = infinity();
  for_each_total(Float32(rows, {factor, shifts}), rows, rounded, k, [&](int center, float total) {
    const float price = rough_prices[center];
    rough.offer((converted(bound.below(total), conversion) + price) * (1 - 0x1p-20f), center);
    least = fminf(least, (converted(bound.above(total), conversion) + price) * (1 + 0x1p-20f));
  });
  if (thread_number() >= n) return;
  const int label = labels[row];
  const double margin = margins[label];
  const auto below = [&](float priced) { return priced * unit; };
  const bool is_alone = least < 1e30f && below(rough.values[1]) > least * unit + margin;
  if (is_alone && rough.centers[0] == label) return;

  const auto cost_at = [&](int center) {
    return converted(rows.distance(row, centers + i64(center) * d, IS_L2), conversion);
  };
  Exact found = recheck(rough, k, COUNT, margin, below,
                        [&](int center) { return __dadd_rn(cost_at(center), prices[center]); });
  const double limit = __dadd_rn(found.values[0], margin);
  const auto add_arc = [&](int center) {
    const unsigned arc = atomicAdd(n_arcs, 1u);
    arc_rows[arc] = row, arc_clusters[arc] = center, arc_costs[arc] = cost_at(center);
  };
  bool has_choice = false;
  while (found.centers[0] >= 0 && found.values[0] <= limit)
    if (const int center = found.pop(); center != label) add_arc(center), has_choice = true;
  if (has_choice) add_arc(label);
}
