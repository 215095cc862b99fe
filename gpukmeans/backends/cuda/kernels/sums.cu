// Running totals for each cluster, touched only by the rows that move.
//
// Values are split into limbs as core/sums.py does. Limbs add with no rounding, so the order of
// the atomics cannot matter.
#include "rows.cuh"

constexpr int THREADS = 256, RUN = 16;

// A row of this block that joins or leaves a cluster. Moves sort by cluster.
struct Move {
  u64 key;

  __device__ static Move of_this_row(int cluster, bool leaves) {
    return {u64(cluster) << 32 | threadIdx.x << 1 | leaves};
  }
  __device__ int cluster() const { return key >> 32; }
  __device__ i64 row() const { return i64(blockIdx.x) * THREADS + (unsigned(key) >> 1); }
  __device__ double signed_as(double piece) const { return key & 1 ? -piece : piece; }
};

// Fills `moves` in order and returns their number. `counted` holds the labels that the totals
// reflect, or -1, and is brought up to date.
__device__ inline int find_moves(i64 n, const int* labels, int* counted, Move* moves) {
  __shared__ Move found[2 * THREADS];
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (const i64 row = thread_number(); row < n && labels[row] != counted[row]) {
    found[atomicAdd(&count, 1)] = Move::of_this_row(labels[row], false);
    if (counted[row] >= 0) found[atomicAdd(&count, 1)] = Move::of_this_row(counted[row], true);
    counted[row] = labels[row];
  }
  __syncthreads();
  const int total = count;
  for (int i = threadIdx.x; i < total; i += THREADS) {
    const Move move = found[i];
    int rank = 0;
    for (int other = 0; other < total; other++) rank += found[other].key < move.key;
    moves[rank] = move;
  }
  __syncthreads();
  return total;
}

__device__ inline double take_piece(double& value, double rounder) {
  const double piece = __dsub_rn(__dadd_rn(value, rounder), rounder);
  value = __dsub_rn(value, piece);
  return piece;
}

// Adds one column of a run of moves, with one atomic for each limb of each cluster among them.
__device__ inline void add_run(double (&values)[RUN], const Move* run, int length,
                               const double* grid, int limbs, double* totals, int k, int width) {
  for (int limb = 0; limb < limbs; limb++, totals += i64(k) * width) {
    const double rounder = grid[limb];
    double total = 0;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      if (i >= length) break;
      const Move move = run[i];
      total = __dadd_rn(total, move.signed_as(take_piece(values[i], rounder)));
      if (i + 1 < length && run[i + 1].cluster() == move.cluster()) continue;
      if (__double_as_longlong(total)) atomicAdd(totals + i64(move.cluster()) * width, total);
      total = 0;
    }
  }
}

// Brings sums (limbs, k, d) and weight_sums (weight_limbs, k) from the labels in counted (n) to
// those in labels (n), with no rounding error. weights (n) may be null. In a stack, which has no
// weights, k counts the clusters of all problems, and each has a line of grid (problems, limbs).
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    sum_moves(ROWS, const double* weights, const int* labels, int* counted, int k,
              const double* grid, int limbs, double* sums, const double* weight_grid,
              int weight_limbs, double* weight_sums, const i64* status) {
  __shared__ Move moves[2 * THREADS];
  if (halted(status)) return;
  const Rows rows = THE_ROWS.of_problem();
  const int count = find_moves(n, labels + problem() * n, counted + problem() * n, moves);
  grid += problem() * limbs;
  // Threads share out runs and columns. The weights are one more column, after the last.
  const int columns = d + 1, runs_at_once = max(THREADS / columns, 1);
  if (threadIdx.x / columns >= runs_at_once) return;
  for (int first = threadIdx.x / columns * RUN; first < count; first += runs_at_once * RUN) {
    const Move* run = moves + first;
    const int length = min(RUN, count - first);
    for (int column = threadIdx.x % columns; column < columns; column += THREADS) {
      // All the loads come first, so that they are in flight together.
      Bits stored[RUN];
#pragma unroll
      for (int i = 0; i < RUN; i++)
        stored[i] = i < length && column < d ? rows.bits(run[i].row(), column) : 0;
      double values[RUN];
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        if (i >= length) break;
        values[i] = column < d ? to_double(stored[i]) : 1;
        if (scales && column < d) values[i] = __dmul_rn(values[i], scales[run[i].row()]);
        if (weights) values[i] = __dmul_rn(values[i], weights[run[i].row()]);
      }
      const bool is_cell = column < d;
      add_run(values, run, length, is_cell ? grid : weight_grid, is_cell ? limbs : weight_limbs,
              is_cell ? sums + column : weight_sums, k, is_cell ? d : 1);
    }
  }
}

// The same for uint8 rows and counts (limbs, k, d, 256), the weight at each value of each column.
extern "C" __global__ void __launch_bounds__(THREADS)
    count_moves(ROWS, const double* weights, const int* labels, int* counted, int k,
                const double* weight_grid, int limbs, double* counts) {
  __shared__ Move moves[2 * THREADS];
  const Rows rows = THE_ROWS;
  const int count = find_moves(n, labels, counted, moves);
  // The host passes few enough columns for an int to number the cells.
  for (int cell = threadIdx.x; cell < count * d; cell += THREADS) {
    const Move move = moves[cell / d];
    const int column = cell % d;
    double* bin = counts + (i64(move.cluster()) * d + column) * 256 + rows.bits(move.row(), column);
    double weight = weights ? weights[move.row()] : 1;
    for (int limb = 0; limb < limbs; limb++, bin += i64(k) * d * 256)
      atomicAdd(bin, move.signed_as(take_piece(weight, weight_grid[limb])));
  }
}

// Adds the answer to a `core.radix.Question` to counts (limbs, 2, k, 2^width, d), with no rounding
// error. Neighbouring columns often have the same first digits, so that order joins their atomics.
// Where both of prefixes (2, k, d) are equal, only the first side is counted. `lanes` threads share
// a row.
extern "C" __global__ void count_digits(ROWS, const double* weights, const int* labels, int k,
                                        const double* weight_grid, int limbs, u64 flip,
                                        u64 flip_if_negative, int shift, int width,
                                        const u64* prefixes, int lanes, double* counts) {
  const i64 row = thread_number() / lanes, medians = i64(k) * d;
  if (row >= n) return;
  for (int column = lane() % lanes; column < d; column += lanes) {
    const Bits bits = THE_ROWS.bits(row, column);
    const Bits key = Bits(bits ^ (bits >= flip ? flip_if_negative : flip)) >> shift;
    const u64* prefix = prefixes + i64(labels[row]) * d + column;
    if (key >> width == prefix[0] || key >> width == prefix[medians]) {
      const i64 line = (key >> width == prefix[0] ? 0 : i64(k)) + labels[row];
      double* bin = counts + ((line << width) + (key & ((1 << width) - 1))) * d + column;
      double weight = weights ? weights[row] : 1;
      for (int limb = 0; limb < limbs; limb++, bin += 2 * medians << width)
        atomicAdd(bin, weights ? take_piece(weight, weight_grid[limb]) : weight);
    }
  }
}
