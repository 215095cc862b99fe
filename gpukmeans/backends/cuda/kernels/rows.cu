// Passes over the rows in float64.
#include "rows.cuh"

// Sizes order as their bits do, with NaN on top. found[0] gets the bits of the largest, and
// found[1] the complement of those of the smallest that is not zero.
extern "C" __global__ void measure(ROWS, u64* found) {
  const Rows rows = THE_ROWS;
  const bool flat = column_step == 1 && row_step == d;
  u64 largest = 0, smallest = 0;
#pragma unroll 4
  for (i64 cell = thread_number(); cell < n * d; cell += i64(gridDim.x) * blockDim.x) {
    Bits bits = flat ? cells[cell] : rows.bits(cell / d, cell % d);
    u64 size = u64(__double_as_longlong(exact(bits))) << 1 >> 1;
    largest = max(largest, size);
    if (size) smallest = max(smallest, ~size);
  }
  largest = warp_max(largest);
  smallest = warp_max(smallest);
  if (lane() == 0) atomicMax(found, largest), atomicMax(found + 1, smallest);
}

// With no indices, it takes the first `count` rows.
extern "C" __global__ void take(ROWS, const i64* indices, i64 count, double* out) {
  const i64 cell = thread_number(), line = cell / d;
  if (line < count) out[cell] = THE_ROWS.at(indices ? indices[line] : line, cell % d);
}

// Each row as a filter sees it: its reference distance from the origin, and a limit on its plain
// distance from the true row. Overflow leaves NaN or infinity, and the filter then trusts nothing.
extern "C" __global__ void size_rows(ROWS, double zoom, const Real* shifts, int is_l2, int halves,
                                     int team, float2* sizes) {
  const Rows rows = THE_ROWS;
  const Frame frame{zoom, shifts};
  const i64 wanted = thread_number() / team, row = min(wanted, n - 1);
  double size = 0, error = 0;
#pragma unroll 4
  for (int column = lane() % team; column < d; column += team) {
    float seen = frame.place_quickly(rows, row, column);
    if (halves) seen = from_half(to_half(seen));
    size += reference_term(seen, 0, is_l2);
    error += reference_term(seen, frame.place(rows.at(row, column), column), is_l2);
  }
  size = warp_sum(size, team);
  error = warp_sum(error, team);
  if (wanted < n && lane() % team == 0)
    sizes[row] = make_float2(size, 1.001 * (is_l2 ? sqrt(error) : error));
}

// A warp reads a tile of 32 rows along the rows, and then each lane adds up one of them in order.
extern "C" __global__ void __launch_bounds__(128)
    own_distances(ROWS, const double* centers, const int* labels, int is_l2, double* out) {
  __shared__ double tiles[4][32][33];
  const Rows rows = THE_ROWS;
  auto& terms = tiles[threadIdx.x / 32];
  const i64 first = thread_number() - lane();
  if (first >= n) return;
  double total = 0;
  for (int start = 0; start < d; start += 32) {
    const int width = min(32, d - start), bits = bits_for(width);
    const int place = lane() & ((1 << bits) - 1), column = start + min(place, width - 1);
#pragma unroll 8
    for (int line = lane() >> bits; line < 32; line += 32 >> bits) {
      const i64 row = min(first + line, n - 1);
      const double center = centers[i64(labels[row]) * d + column];
      terms[line][place] = reference_term(rows.at(row, column), center, is_l2);
    }
    __syncwarp();
    for (int i = 0; i < width; i++) total = __dadd_rn(total, terms[lane()][i]);
    __syncwarp();
  }
  if (first + lane() < n) out[first + lane()] = total;
}

// The nearest of the centres that a warp offers, in rising order, for one row.
struct Contest {
  const Rows& rows;
  const double* centers;
  i64 row;
  int is_l2;
  int winner = -1;
  double least = 0;

  __device__ void offer(int center) {
    const double* values = centers + i64(center) * rows.d;
    double distance = 0;
#pragma unroll 8
    for (int column = lane(); column < rows.d; column += 32)
      distance += reference_term(rows.at(row, column), values[column], is_l2);
    distance = warp_sum(distance);
    if (winner < 0 || beats_winner(center, distance)) winner = center, least = distance;
  }

  // These sums have the reference's terms in another order, so each is within d 2^-52 of it.
  __device__ bool beats_winner(int center, double distance) const {
    if (fabs(distance - least) > least * rows.d * 0x1p-50 + 1e-305) return distance < least;
    double reference = 0;
    if (lane() < 2)
      reference = rows.reference(row, centers + i64(lane() ? center : winner) * rows.d, is_l2);
    const i64 order = __double_as_longlong(reference);
    const i64 held = __shfl_sync(WARP, order, 0);
    return __shfl_sync(WARP, order, 1) < held;
  }
};

// Labels the rows that a filter left in doubt: see shortlist.cuh. A warp looks after 8 rows.
extern "C" __global__ void settle(ROWS, const double* centers, int k, int is_l2,
                                  const unsigned* masks, int span, int* labels, const i64* status) {
  if (halted(status)) return;
  const Rows rows = THE_ROWS;
  const i64 first = thread_number() / 32 * 8;
  const int label = lane() < 8 && first + lane() < n ? labels[first + lane()] : 0;
  const int n_words = (k - 1) / span + 1;
  for (unsigned doubts = __ballot_sync(WARP, label < 0); doubts; doubts &= doubts - 1) {
    const int owner = __ffs(doubts) - 1;
    Contest contest{rows, centers, first + owner, is_l2};
    for (int word = ~__shfl_sync(WARP, label, owner); word < n_words; word += 32) {
      const unsigned mine = word + lane() < n_words ? masks[(word + lane()) * n + contest.row] : 0;
      for (unsigned held = __ballot_sync(WARP, mine != 0); held; held &= held - 1) {
        const int holder = __ffs(held) - 1;
        for (unsigned mask = __shfl_sync(WARP, mine, holder); mask; mask &= mask - 1) {
          const int center = (word + holder) * span + __ffs(mask) - 1;
          if (center < k) contest.offer(center);
        }
      }
    }
    if (lane() == owner) labels[contest.row] = contest.winner;
  }
}
