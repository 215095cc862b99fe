// A row's shortlist: the centres that a filter could not rule out, which `recheck` then compares.
//
// A filter scores a few centres at a time, and sets a bit for each that the best score so far
// cannot rule out. masks[word * n + row] holds the bits of some neighbouring centres. A row with
// one candidate gets it as its label. Any other gets the negative label ~word, where `word` is the
// first whose bits a later, better score has not ruled out.
#include "common.cuh"

struct Shortlist {
  static constexpr int NONE = -1, SEVERAL = -2;
  float best;      // The least score so far.
  int first_word;  // Earlier words hold no candidate.
  int only;        // The one candidate so far, or NONE or SEVERAL.

  __device__ static Shortlist empty() { return {infinity(), 0, NONE}; }

  __device__ void include(int other) {
    if (other != NONE) only = only == NONE ? other : SEVERAL;
  }

  // Starts a new round of words. The nearest centre is known to score no more than `limit`.
  __device__ void advance(float least, float limit, int word) {
    if (best > limit) first_word = word, only = NONE;
    best = least;
  }

  // The mask for some scores, from sign bits, which is quicker than comparing. Scores can be NaN
  // only where there is no limit.
  template <int WORD_CENTERS>
  __device__ unsigned note(const float (&scores)[WORD_CENTERS], float limit, int word) {
    unsigned beyond = 0;
#pragma unroll
    for (int i = WORD_CENTERS - 1; i >= 0; i--)
      beyond = __funnelshift_l(__float_as_uint(limit - scores[i]), beyond, 1);
    const unsigned mask = (limit < infinity() ? ~beyond : ~0u) & ~0u >> (32 - WORD_CENTERS);
    include(!mask ? NONE : mask & (mask - 1) ? SEVERAL : word * WORD_CENTERS + __ffs(mask) - 1);
    return mask;
  }

  __device__ int label() const { return only >= 0 ? only : ~first_word; }
};

template <int WORD_CENTERS>
__device__ float least_of(const float (&scores)[WORD_CENTERS], float least) {
#pragma unroll
  for (int i = 0; i < WORD_CENTERS; i++) least = fminf(least, scores[i]);
  return least;
}
