// What a filter tells `settle`.
//
// A filter scores a few centres at a time, and sets a bit for each that the best score so far
// cannot rule out. masks[word * n + row] holds the bits of `span` neighbouring centres. A row with
// one candidate gets it as its label, and any other gets ~word, for its first word that counts.
#include "common.cuh"

struct Shortlist {
  static constexpr int NONE = -1, SEVERAL = -2;
  float best;
  int first_word, only;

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
  template <int SPAN>
  __device__ unsigned note(const float (&scores)[SPAN], float limit, int word) {
    unsigned beyond = 0;
#pragma unroll
    for (int i = SPAN - 1; i >= 0; i--)
      beyond = __funnelshift_l(__float_as_uint(limit - scores[i]), beyond, 1);
    const unsigned mask = (limit < infinity() ? ~beyond : ~0u) & ~0u >> (32 - SPAN);
    include(!mask ? NONE : mask & (mask - 1) ? SEVERAL : word * SPAN + __ffs(mask) - 1);
    return mask;
  }

  __device__ int label() const { return only >= 0 ? only : ~first_word; }
};

template <int SPAN>
__device__ float least_of(const float (&scores)[SPAN], float least) {
#pragma unroll
  for (int i = 0; i < SPAN; i++) least = fminf(least, scores[i]);
  return least;
}
