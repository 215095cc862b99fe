// The end of a step, to the bit, in one launch.
#include "common.cuh"

enum Status { RUNNING, CONVERGED, EMPTY_CLUSTER };

struct Tally {
  const double *sums, *weights;
  int limbs, weight_limbs, k, d;

  __device__ double weight(int cluster) const {
    double total = weights[cluster];
    for (int limb = 1; limb < weight_limbs; limb++)
      total = __dadd_rn(total, weights[i64(limb) * k + cluster]);
    return total;
  }

  __device__ double mean(int cluster, int column, double weight) const {
    const double* sum = sums + i64(cluster) * d + column;
    double total = __ddiv_rn(*sum, weight);
#pragma unroll 1  // Several divisions at once would spill registers from sm_100 on.
    for (int limb = 1; limb < limbs; limb++)
      total = __dadd_rn(total, __ddiv_rn(sum[i64(limb) * k * d], weight));
    return total;
  }
};

// The sum of the squares of value_at(column), in the order of core.arrays.pairwise_row_sums. The
// whole block calls it, and value_at is called once for each column. squares (d) is scratch.
template <class Values>
__device__ double sum_of_squares(Values value_at, int d, double* squares) {
  __syncthreads();
  for (int column = threadIdx.x; column < d; column += blockDim.x) {
    const double value = value_at(column);
    squares[column] = __dmul_rn(value, value);
  }
  __syncthreads();
  for (int width = d, half; width > 1; width = half) {
    half = (width + 1) / 2;
    for (int i = threadIdx.x; i < width - half; i += blockDim.x)
      squares[i] = __dadd_rn(squares[i], squares[half + i]);
    __syncthreads();
  }
  return squares[0];
}

// As core/step.py does for `means` and `unit_means`.
//
// Moves centers (k, d) to the means of sums (limbs, k, d), counts the step in `n_iter` and sets
// `status`. If a cluster is empty, no centre moves. squares (blocks, d) is scratch if centres are
// scaled to length 1, and is null otherwise. `moved` and `finished` are zero between launches.
extern "C" __global__ void __launch_bounds__(1024)
    update(const double* sums, int limbs, const double* weight_sums, int weight_limbs, int k, int d,
           double* squares, double quantum, double quanta, double* moved, unsigned* finished,
           double* centers, i64* n_iter, i64* status) {
  if (halted(status)) return;
  const Tally tally{sums, weight_sums, limbs, weight_limbs, k, d};
  // Every block looks for itself, so that none moves a centre in a step that is refused.
  bool empty = false;
  for (int cluster = threadIdx.x; cluster < k; cluster += blockDim.x)
    empty |= !(tally.weight(cluster) > 0);
  empty = __syncthreads_or(empty);

  double shift_quanta = 0;
  for (int cluster = blockIdx.x; cluster < k && !empty; cluster += gridDim.x) {
    const double weight = tally.weight(cluster);
    const auto mean_at = [&](int column) { return tally.mean(cluster, column, weight); };
    const double length =
        squares ? __dsqrt_rn(sum_of_squares(mean_at, d, squares + i64(blockIdx.x) * d)) : 1;
    if (!(length > 0)) continue;
    for (int column = threadIdx.x; column < d; column += blockDim.x) {
      double value = mean_at(column);
      if (squares) value = __ddiv_rn(value, length);
      double& center = centers[i64(cluster) * d + column];
      const double shift = __dsub_rn(value, center);
      const double share = __ddiv_rn(__dmul_rn(shift, shift), quantum);
      shift_quanta += ceil(share);
      center = value;
    }
  }
  shift_quanta = block_sum(shift_quanta);
  if (threadIdx.x) return;

  atomicAdd(moved, shift_quanta);
  __threadfence();
  if (atomicInc(finished, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  const double total = __longlong_as_double(atomicExch(reinterpret_cast<u64*>(moved), 0ull));
  *n_iter += !empty;
  *status = empty ? EMPTY_CLUSTER : total <= quanta ? CONVERGED : RUNNING;
}

// As `Stream.move_centers` of core/minibatch.py does, with a block for each of centers (k, d). The
// first line of totals (2, k) holds the centres' weights, which gain the batch's. The second gets
// their squared shifts. squares (k, d) is scratch.
extern "C" __global__ void __launch_bounds__(256, 2)
    move_centers(const double* sums, int limbs, const double* weight_sums, int weight_limbs, int k,
                 int d, int to_unit_length, double* squares, double* totals, double* centers) {
  const Tally tally{sums, weight_sums, limbs, weight_limbs, k, d};
  const int cluster = blockIdx.x;
  const double added = tally.weight(cluster);
  if (!(added > 0)) return;
  const double weight = __dadd_rn(totals[cluster], added), rate = __ddiv_rn(added, weight);
  centers += i64(cluster) * d, squares += i64(cluster) * d;
  const auto blend_at = [&](int column) {
    const double mean = tally.mean(cluster, column, added), before = centers[column];
    return rate == 1 ? mean : __dadd_rn(before, __dmul_rn(rate, __dsub_rn(mean, before)));
  };
  const double length = to_unit_length ? __dsqrt_rn(sum_of_squares(blend_at, d, squares)) : 1;
  const auto move = [&](int column) {
    const double before = centers[column];
    if (length > 0) centers[column] = __ddiv_rn(blend_at(column), length);
    return __dsub_rn(centers[column], before);
  };
  const double shift = sum_of_squares(move, d, squares);
  if (threadIdx.x == 0) totals[cluster] = weight, totals[k + cluster] = shift;
}
