// The end of a step: core/step.py for `means` and `unit_means`, to the bit, in one launch.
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

  // The squares fold in the order of core.arrays.pairwise_row_sums. The whole block calls it.
  __device__ double length_of_mean(int cluster, double weight, double* squares) const {
    __syncthreads();
    for (int column = threadIdx.x; column < d; column += blockDim.x) {
      const double value = mean(cluster, column, weight);
      squares[column] = __dmul_rn(value, value);
    }
    __syncthreads();
    for (int width = d, half; width > 1; width = half) {
      half = (width + 1) / 2;
      for (int i = threadIdx.x; i < width - half; i += blockDim.x)
        squares[i] = __dadd_rn(squares[i], squares[half + i]);
      __syncthreads();
    }
    return __dsqrt_rn(squares[0]);
  }
};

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
    const double length =
        squares ? tally.length_of_mean(cluster, weight, squares + i64(blockIdx.x) * d) : 1;
    if (!(length > 0)) continue;
    for (int column = threadIdx.x; column < d; column += blockDim.x) {
      double value = tally.mean(cluster, column, weight);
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
