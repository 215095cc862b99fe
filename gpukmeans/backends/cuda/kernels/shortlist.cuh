// A row's shortlist: the centres that a filter could not rule out, which `recheck` then compares.
//
// A filter scores a few centres at a time, and sets a bit for each that the best score so far
// cannot rule out. masks[word * n + place] holds the bits of some neighbouring centres, for the row
// at that place in the batch. A row with one candidate gets it as its label. Any other gets the
// negative label ~word, where `word` is the first whose bits no better score has since ruled out.
//
// The host defines GATHERED if the filter is given only the unsettled rows, from `gather`. It then
// writes their gaps too: see bounds.cu.
#include "common.cuh"

// The rows of one launch. They are the first `size`, or else those in listed (size), which is the
// part of a list of n_listed rows that begins at first_listed. The list may end sooner.
#define BATCH i64 size, const i64* listed, const u64* n_listed, i64 first_listed
#define THE_BATCH Batch{GATHERED ? min(size, i64(*n_listed) - first_listed) : size, listed}

struct Batch {
  i64 size;
  const i64* listed;

  __device__ i64 row(i64 place) const { return GATHERED ? listed[place] : place; }
};

struct alignas(16) Shortlist {
  static constexpr int NONE = -1, SEVERAL = -2;
  float best;      // The least score so far.
  float second;    // If GATHERED, a bound under the scores that have been ruled out.
  int first_word;  // Earlier words hold no candidate.
  int only;        // The one candidate so far, or NONE or SEVERAL.

  __device__ static Shortlist empty() { return {infinity(), infinity(), 0, NONE}; }

  __device__ void include(int other) {
    if (other != NONE) only = only == NONE ? other : SEVERAL;
  }

  // Starts a new round of words. The nearest centre is known to score no more than `limit`.
  __device__ void advance(float least, float limit, int word) {
    if (GATHERED && best > limit) second = fminf(second, best);
    if (best > limit) first_word = word, only = NONE;
    best = least;
  }

  // The mask for some scores, from sign bits, which is quicker than comparing. Scores can be NaN
  // only where there is no limit.
  template <int WORD_CENTERS>
  __device__ unsigned note(const float (&scores)[WORD_CENTERS], float limit, int word) {
    unsigned beyond = 0;
    int closest = 0;  // As integers, the negative floats come first, and the nearest to 0 leads.
#pragma unroll
    for (int i = WORD_CENTERS - 1; i >= 0; i--) {
      const int room = __float_as_int(limit - scores[i]);
      beyond = __funnelshift_l(room, beyond, 1);
      closest = min(closest, room);
    }
    if (GATHERED && closest < 0)  // This is that score again, rounded down.
      second = fminf(second, __fmaf_rd(__int_as_float(closest), 0x1p-23f - 1, limit));
    const unsigned mask = (limit < infinity() ? ~beyond : ~0u) & ~0u >> (32 - WORD_CENTERS);
    include(!mask ? NONE : mask & (mask - 1) ? SEVERAL : word * WORD_CENTERS + __ffs(mask) - 1);
    return mask;
  }

  __device__ int label() const { return only >= 0 ? only : ~first_word; }

  // From bounds on the plain distances. It allows for the reference's rounding and underflow.
  __device__ float gap(float above_best, float below_second) const {
    return only < 0 ? 0 : below_second * (1 - 0x1p-19f) - above_best * (1 + 0x1p-19f) - 1e-9f;
  }
};

template <int WORD_CENTERS>
__device__ float least_of(const float (&scores)[WORD_CENTERS], float least) {
#pragma unroll
  for (int i = 0; i < WORD_CENTERS; i++) least = fminf(least, scores[i]);
  return least;
}
