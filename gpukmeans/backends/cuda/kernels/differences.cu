// The filter for Manhattan distance, and for narrow rows, where float16 would hold too few digits.
#include "differences.cuh"
#include "shortlist.cuh"

// Writes masks (words, n), labels and gaps as shortlist.cuh describes. Each row's nearest centre,
// and any that ties with it, is on its shortlist. rounded (k, d) is from `round_centers`.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    shortlist(ROWS, double factor, const Real* shifts, const float2* norms, const Pair* rounded,
              int k, BATCH, unsigned* masks, int* labels, float* gaps, const i64* status) {
  if (halted(status)) return;
  const Batch batch = THE_BATCH;
  if (i64(blockIdx.x) * THREADS >= batch.size) return;
  const Rows rows{cells, batch.size, d, row_step, column_step, scales};
  const i64 place = thread_number(), row = batch.row(min(place, batch.size - 1));
  const Float32 arithmetic(rows, {factor, shifts});
  const ErrorBound bound(norms[row], d);
  Shortlist list = Shortlist::empty();
  for (int word = 0; word <= (k - 1) / GROUP; word++) {
    const int count = k - word * GROUP;
    float scores[GROUP];
    accumulate(arithmetic, rows, rounded + i64(word) * GROUP * d, count, scores);
#pragma unroll
    for (int i = 0; i < GROUP; i++)
      if (i >= count) scores[i] = infinity();
    const float least = least_of(scores, list.best), limit = bound.above(bound.above(least));
    list.advance(least, limit, word);
    const unsigned mask = list.note(scores, limit, word);
    if (place < batch.size) masks[word * n + place] = mask;
  }
  if (place >= batch.size) return;
  labels[row] = list.label();
  if (GATHERED) gaps[row] = list.gap(root(bound.above(list.best)), root(bound.below(list.second)));
}
