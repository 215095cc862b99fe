// The exact recheck, for the rows that a filter leaves open.
#include "rows.cuh"
#include "shortlist.cuh"

// The nearest centre to one row, among those that a warp offers in rising order of index.
struct NearestCandidate {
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

  // These sums have the reference's terms in another order, so each is within a share d 2^-52 of
  // it. If two are closer than that allows, the reference itself decides.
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

// Each negative entry of `labels` stands for a row with several centres on its shortlist in masks
// (words, size). It becomes the nearest of centers (k, d) by the reference distance, or the lowest
// index in a tie. A warp looks after 8 rows.
extern "C" __global__ void recheck(ROWS, const double* centers, int k, int is_l2, BATCH,
                                   const unsigned* masks, int word_centers, int* labels,
                                   const i64* status) {
  if (halted(status)) return;
  const Rows rows = THE_ROWS;
  const Batch batch = THE_BATCH;
  const i64 first = thread_number() / 32 * 8;
  const bool has_row = lane() < 8 && first + lane() < batch.size;
  const int label = has_row ? labels[batch.row(first + lane())] : 0;
  const int n_words = (k - 1) / word_centers + 1;
  for (unsigned undecided = __ballot_sync(WARP, label < 0); undecided; undecided &= undecided - 1) {
    const int owner = __ffs(undecided) - 1;
    const i64 place = first + owner;
    NearestCandidate nearest{rows, centers, batch.row(place), is_l2};
    for (int word = ~__shfl_sync(WARP, label, owner); word < n_words; word += 32) {
      const unsigned mine = word + lane() < n_words ? masks[(word + lane()) * size + place] : 0;
      for (unsigned held = __ballot_sync(WARP, mine != 0); held; held &= held - 1) {
        const int holder = __ffs(held) - 1;
        for (unsigned mask = __shfl_sync(WARP, mine, holder); mask; mask &= mask - 1) {
          const int center = (word + holder) * word_centers + __ffs(mask) - 1;
          if (center < k) nearest.offer(center);
        }
      }
    }
    if (lane() == owner) labels[nearest.row] = nearest.winner;
  }
}
