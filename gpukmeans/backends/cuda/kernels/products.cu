// The Euclidean filter, on tensor cores.
//
// With BYTES, uint8 rows are multiplied as they are. Otherwise rows are normalized and
// rounded to float16: as they are read or, with GATHERED, beforehand. A warp scores 32 rows against
// each panel of centres in turn. ALIGNED says that a piece of a row can be read in one load.
#include "panels.cuh"
#include "shortlist.cuh"

constexpr int THREADS = 128;
// One block multiplies while another scores. Narrow panels are bound by memory, and need more.
// From sm_100 on, four blocks would spill registers.
constexpr int MOST_BLOCKS = __CUDA_ARCH__ < 1000 ? 4 : 3;
constexpr int BLOCKS_AT_ONCE = TILES == 4 && ALIGNED && sizeof(Real) == 4 ? MOST_BLOCKS : 2;

// With x and c as rounded, a score is |c|^2 / 2 - x.c, so that |x - c|^2 = |x|^2 + 2 score.
//
// Integer products are exact. Tensor cores truncate as they add halves, which costs less than
// 2^-23 |x| |c| a term. Rounding x and c moves a distance by no more than it moves them.
struct ErrorBound {
  float longest, worst_error;  // Among the centres.
  float product_error, floor;

  // A whole warp calls it.
  __device__ static ErrorBound of(const float2* center_norms, int k, int d) {
    float longest = 0, worst_error = 0;
    for (int center = lane(); center < k; center += 32) {
      const float2 norm = center_norms[center];
      longest = fmaxf(longest, norm.x);
      worst_error = fmaxf(worst_error, norm.y);
    }
    // Halves below 2^-14 have the errors of that size.
    return {warp_max(longest), warp_max(worst_error), BYTES ? 0 : (d + 16) * 0x1p-23f,
            sqrtf(d) * 0x1p-14f};
  }

  // Bounds for the centres within `radius` of the origin, among them all that truly score no more
  // than some `score`. So outliers loosen nothing. It needs d <= 2^16. `row` is from `norms`.
  struct Nearby {
    float length, radius;
    float error, moved;  // That of a score, and how far rounding has changed a distance.
  };

  __device__ Nearby nearby(float score, float2 row) const {
    const float length = sqrtf(row.x) + floor;
    float radius = infinity(), reach = longest + floor, center_error = worst_error;
    if (!BYTES) {
      radius = 1.25f * (length + sqrtf(fmaxf(row.x + 2 * score, 0))) + 4 * row.y;
      reach = fminf(reach, radius);
      center_error = fminf(center_error, 0x1.1p-11f * (reach + floor));
    }
    const float span = length + reach;
    return {length, radius, product_error * length * reach + 0x1p-20f * span * span,
            row.y + center_error};
  }

  // The most that the nearest centre can score, given any centre's score.
  __device__ float limit(float score, float2 row) const {
    const Nearby near = nearby(score, row);
    if (!BYTES && !(near.radius < FLOAT16_LIMIT)) return infinity();
    const float distance = sqrtf(fmaxf(row.x + 2 * (score + near.error), 0)) + 2 * near.moved;
    return (distance * distance * (1 + 0x1p-19f) - row.x) / 2 + near.error;
  }

  __device__ float gap(const Shortlist& list, float2 row) const {
    const Nearby near = nearby(list.second, row);
    const float best = sqrtf(fmaxf(row.x + 2 * (list.best + near.error), 0));
    const float second = sqrtf(fmaxf(row.x + 2 * (list.second - near.error), 0));
    // The other centres, and those that float16 cannot hold, are known to lie far out.
    const float far = BYTES ? infinity() : 0.99f * fminf(near.radius, FLOAT16_LIMIT) - near.length;
    return list.gap(best + near.moved, fminf(second, far) - near.moved);
  }
};

struct alignas(PIECE_CELLS * CELL_BYTES) Piece {
  unsigned words[PIECE_CELLS * CELL_BYTES / 4];

  __device__ static Piece read(const Rows& rows, const Bits* row, unsigned column) {
#if ALIGNED
    return *reinterpret_cast<const Piece*>(row + column);
#else
    Piece piece{};
#pragma unroll
    for (int i = 0; i < PIECE_CELLS; i++) {
      const u64 bits = column + i < rows.d ? row[(column + i) * rows.column_step] : 0;
      piece.words[i * CELL_BYTES / 4] |= unsigned(bits) << 8 * (i * CELL_BYTES % 4);
      if constexpr (CELL_BYTES == 8) piece.words[2 * i + 1] = bits >> 32;
    }
    return piece;
#endif
  }

  __device__ Bits operator[](int i) const {
    if constexpr (CELL_BYTES == 8) return u64(words[2 * i + 1]) << 32 | words[2 * i];
    else return words[i * CELL_BYTES / 4] >> 8 * (i * CELL_BYTES % 4);
  }
};

struct alignas(16) Shifts {
  Real of[PIECE_CELLS];
};

// A lane's fragments of its warp's rows: a quarter of the columns of four of them.
struct Fragments {
  const Bits* starts[4];
  Real factor;  // Each of the four lanes keeps that of one row.
  Piece pieces[4][PIECES];

  // Past the end of a row the centres hold zeros, so any finite cells will do: the last piece
  // again, or zeros, for which the host pads the shifts.
  __device__ static unsigned column_of(const Rows& rows, int chunk, int piece) {
    const int column = chunk * CHUNK + (4 * piece + lane() % 4) * PIECE_CELLS;
    return ALIGNED ? min(column, rows.d - PIECE_CELLS) : column;
  }

  __device__ void read(const Rows& rows, int chunk) {
#pragma unroll
    for (int r = 0; r < 4; r++)
#pragma unroll
      for (int p = 0; p < PIECES; p++)
        pieces[r][p] = Piece::read(rows, starts[r], column_of(rows, chunk, p));
  }

  __device__ void convert(const Rows& rows, const Normalization& normalization, int chunk,
                          unsigned (&words)[4][4]) const {
#if BYTES || GATHERED
#pragma unroll
    for (int i = 0; i < 16; i++) words[i / 4][i % 4] = pieces[i / 4][0].words[i % 4];
#else
    Real factors[4];
#pragma unroll
    for (int r = 0; r < 4; r++) factors[r] = __shfl_sync(WARP, factor, r, 4);
#pragma unroll
    for (int p = 0; p < PIECES; p++) {
      const Shifts shifts =
          *reinterpret_cast<const Shifts*>(normalization.shifts + column_of(rows, chunk, p));
#pragma unroll
      for (int r = 0; r < 4; r++)
#pragma unroll
        for (int i = 0; i < PIECE_CELLS; i += 2)
          words[r][(p * PIECE_CELLS + i) / 2] = to_halves(
              Normalization::to_float32(pieces[r][p][i], factors[r], shifts.of[i]),
              Normalization::to_float32(pieces[r][p][i + 1], factors[r], shifts.of[i + 1]));
    }
#endif
  }
};

__device__ inline void start_stage(uint4* stage, const uint4* packed) {
#pragma unroll
  for (int i = 0; i < STAGE; i += THREADS)
    start_copy(stage + i + threadIdx.x, packed + i + threadIdx.x);
}

__device__ inline void multiply_stage(Product (&products)[2][TILES][4], const unsigned (&a)[4][4],
                                      const uint4* stage) {
#pragma unroll
  for (int tile = 0; tile < TILES; tile++) {
    const uint4 b = stage[32 * tile + lane()];
#pragma unroll
    for (int r = 0; r < 4; r += 2)
      multiply(products[r / 2][tile], {a[r][0], a[r + 1][0], a[r][1], a[r + 1][1]}, {b.x, b.y});
#pragma unroll
    for (int r = 0; r < 4; r += 2)
      multiply(products[r / 2][tile], {a[r][2], a[r + 1][2], a[r][3], a[r + 1][3]}, {b.z, b.w});
  }
}

__device__ inline void score(float (&scores)[4][WORD_CENTERS],
                             const Product (&products)[2][TILES][4], const float* half_squares) {
#pragma unroll
  for (int first = 0; first < WORD_CENTERS; first += 4) {
    const float4 four = *reinterpret_cast<const float4*>(half_squares + first);
    const float offset[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int i = first; i < first + 4; i++)
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const Product(&tile)[4] = products[r / 2][i * PLANES / 2];
        const float product =
            BYTES ? tile[r % 2 * 2] * 0x1p-8f + tile[r % 2 * 2 + 1] : tile[r % 2 * 2 + i % 2];
        scores[r][i] = offset[i - first] - product;
      }
  }
}

// Writes masks (words, n), labels and gaps as shortlist.cuh describes. Each row's nearest centre by
// the reference distance, and any that ties with it, is on its shortlist. `norms` is from
// `measure_norms`, and packed, half_squares and center_norms are from `pack`.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    shortlist(ROWS, double factor, const Real* shifts, const float2* norms, const uint4* packed,
              const float* half_squares, const float2* center_norms, int k, BATCH, unsigned* masks,
              int* labels, float* gaps, const i64* status) {
  __shared__ uint4 stages[2][STAGE];
  __shared__ Shortlist lists[4][THREADS];  // The products need the registers.
  __shared__ ErrorBound bound;
  if (halted(status)) return;
  const Batch batch = THE_BATCH;
  if (GATHERED && i64(blockIdx.x) * THREADS >= batch.size) return;
  const Rows rows = THE_ROWS;
  const Normalization normalization{factor, shifts};
  const int chunks = (d - 1) / CHUNK + 1, panels = (k - 1) / (4 * WORD_CENTERS) + 1;
  // The host launches fewer than 2^31 rows at a time. Four lanes share four rows, 8 apart, and
  // each works out the limits for one of them.
  const int first_row = thread_number() - lane() + lane() / 4, last_row = batch.size - 1;
  const int quarter = lane() % 4;

  Fragments fragments;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    const int row = min(first_row + 8 * r, last_row);
    fragments.starts[r] = cells + row * row_step;
    lists[r][threadIdx.x] = Shortlist::empty();
  }
  fragments.factor = normalization.factor_of(rows, min(first_row + 8 * quarter, last_row));
  fragments.read(rows, 0);
  start_stage(stages[0], packed);
  if (threadIdx.x < 32) {
    const ErrorBound found = ErrorBound::of(center_norms, k, d);
    if (threadIdx.x == 0) bound = found;
  }

  for (int panel = 0, turn = 0; panel < panels; panel++) {
    Product products[2][TILES][4] = {};
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; chunk++, turn ^= 1) {
      unsigned words[4][4];
      fragments.convert(rows, normalization, chunk, words);
      // The next loads are in flight while this stage is multiplied.
      const bool more = chunk + 1 < chunks || panel + 1 < panels;
      if (more) fragments.read(rows, chunk + 1 < chunks ? chunk + 1 : 0);
      finish_copies();
      __syncthreads();
      if (more) start_stage(stages[turn ^ 1], packed += STAGE);
      multiply_stage(products, words, stages[turn]);
    }

    const int word = 4 * panel + quarter;
    const float2 norm = norms[batch.row(min(first_row + 8 * quarter, last_row))];
    float scores[4][WORD_CENTERS], least[4], own_least = 0;
    score(scores, products, half_squares + word * WORD_CENTERS);
#pragma unroll
    for (int r = 0; r < 4; r++) {
      least[r] = -warp_max(-least_of(scores[r], lists[r][threadIdx.x].best), 4);
      if (r == quarter) own_least = least[r];
    }
    const float own_limit = bound.limit(own_least, norm);
#pragma unroll
    for (int r = 0; r < 4; r++) {
      Shortlist list = lists[r][threadIdx.x];
      const float limit = __shfl_sync(WARP, own_limit, r, 4);
      list.advance(least[r], limit, 4 * panel);
      const unsigned mask = list.note(scores[r], limit, word);
      lists[r][threadIdx.x] = list;
      if (first_row + 8 * r <= last_row) masks[word * n + first_row + 8 * r] = mask;
    }
  }

#pragma unroll
  for (int r = 0; r < 4; r++) {
    Shortlist list = lists[r][threadIdx.x];
    list.include(__shfl_xor_sync(WARP, list.only, 1));
    list.include(__shfl_xor_sync(WARP, list.only, 2));
    if (GATHERED) list.second = -warp_max(-list.second, 4);
    if (r != quarter || first_row + 8 * r > last_row) continue;
    const i64 row = batch.row(first_row + 8 * r);
    labels[row] = list.label();
    if (GATHERED) gaps[row] = bound.gap(list, norms[row]);
  }
}
