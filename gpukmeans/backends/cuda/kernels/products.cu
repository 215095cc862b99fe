// The Euclidean filter, on tensor cores.
//
// With BYTES, uint8 rows meet centres of two bytes a cell, in fixed point. Otherwise both are put
// in the frame and rounded to halves. A warp scores 32 rows against a panel of centres, TILES
// tiles of 8 columns wide, and the block goes through the panels one chunk of columns at a time.
//
// A product does not depend on the order of its terms. So each lane reads whole pieces of its rows
// straight into registers, and `pack` lays the centres out to match. ALIGNED says that a piece can
// be read in one load.
#include "rows.cuh"
#include "shortlist.cuh"

constexpr int THREADS = 256;
constexpr int PLANES = BYTES ? 2 : 1;     // Columns of a tile for each centre.
constexpr int SPAN = 2 * TILES / PLANES;  // Centres of a panel that one lane scores.
constexpr int LANE_CELLS = BYTES ? 16 : 8, CHUNK = 4 * LANE_CELLS;
constexpr int PIECE_CELLS = 16 / CELL_BYTES < LANE_CELLS ? 16 / CELL_BYTES : LANE_CELLS;
constexpr int PIECES = LANE_CELLS / PIECE_CELLS;
constexpr int STAGE = 32 * TILES;  // The uint4s in one chunk of one panel.
constexpr float FAR = 32768;       // Halves cannot hold a centre much farther out.

// Narrow panels are bound by memory, and gain from a second block's loads.
constexpr int BLOCKS_AT_ONCE = TILES == 4 && ALIGNED && CELL_BYTES < 8 ? 2 : 1;

#if BYTES
using Operand = unsigned char;
using Product = int;
#else
using Operand = unsigned short;
using Product = float;
#endif

// One block for each centre, padding included. Of the rounded centre, `offsets` gets half the
// squared length, and `limits` the length and the distance from the true centre.
extern "C" __global__ void pack(const double* centers, int k, int d, double zoom,
                                const Real* shifts, Operand* packed, float* offsets, float2* limits,
                                const i64* status) {
  if (halted(status)) return;
  const Frame frame{zoom, shifts};
  const int center = blockIdx.x, chunks = (d - 1) / CHUNK + 1;
  const int panel = center / (4 * SPAN), quarter = center / SPAN % 4;
  double size = 0, error = 0;
  for (int column = threadIdx.x; column < chunks * CHUNK; column += blockDim.x) {
    const bool present = center < k && column < d;
    const double value = present ? frame.place(centers[i64(center) * d + column], column) : 0;
    const unsigned code = BYTES ? unsigned(rint(fmin(fmax(256 * value, 0.0), 65535.0)))
                                : to_half(fmin(fmax(value, -1.0 * FAR), 1.0 * FAR));
    const double seen = BYTES ? code / 256.0 : from_half(code);
    size += seen * seen;
    error += (seen - value) * (seen - value);

    const int piece = column % CHUNK / PIECE_CELLS;
    for (int plane = 0; plane < PLANES; plane++) {
      const int slot = center % SPAN * PLANES + plane;
      const int reader = 4 * (2 * quarter + slot % 2) + piece % 4;
      const i64 fragment = (i64(panel) * chunks + column / CHUNK) * STAGE + slot / 2 * 32 + reader;
      packed[fragment * LANE_CELLS + piece / 4 * PIECE_CELLS + column % PIECE_CELLS] =
          code >> 8 * plane;
    }
  }
  size = block_sum(size);
  error = block_sum(error);
  if (threadIdx.x) return;
  const bool scored = center < k && (BYTES || size < FAR * FAR);
  offsets[center] = scored ? size / 2 : infinity();
  limits[center] = make_float2(scored ? 1.001 * sqrt(size) : 0, scored ? 1.001 * sqrt(error) : 0);
}

// With x and c as rounded, a score is |c|^2 / 2 - x.c, so that |x - c|^2 = |x|^2 + 2 score.
//
// Integer products are exact. Tensor cores truncate as they add halves, which costs less than
// 2^-23 |x| |c| a term. Rounding x and c moves a distance by no more than it moves them.
struct Bound {
  float longest = 0, worst_error = 0;  // Among the centres.
  float product_error, floor;

  __device__ Bound(const float2* limits, int k, int d) {
    for (int center = lane(); center < k; center += 32) {
      const float2 limit = limits[center];
      longest = fmaxf(longest, limit.x);
      worst_error = fmaxf(worst_error, limit.y);
    }
    longest = warp_max(longest);
    worst_error = warp_max(worst_error);
    product_error = BYTES ? 0 : (d + 16) * 0x1p-23f;
    floor = sqrtf(d) * 0x1p-14f;  // Halves below 2^-14 have the errors of that size.
  }

  // The most that the nearest centre can score, given any centre's score.
  __device__ float limit(float score, float2 row) const {
    const float length = sqrtf(row.x) + floor;
    float reach = longest + floor, center_error = worst_error;
    if (!BYTES) {
      // Neither centre lies farther out than this, so outliers loosen nothing. It needs d <= 2^16.
      const float near = 1.25f * (length + sqrtf(fmaxf(row.x + 2 * score, 0))) + 4 * row.y;
      if (!(near < FAR)) return infinity();
      reach = fminf(reach, near);
      center_error = fminf(center_error, 0x1.1p-11f * (reach + floor));
    }
    const float span = length + reach;
    const float error = product_error * length * reach + 0x1p-20f * span * span;
    const float distance =
        sqrtf(fmaxf(row.x + 2 * (score + error), 0)) + 2 * (row.y + center_error);
    return (distance * distance * (1 + 0x1p-19f) - row.x) / 2 + error;
  }
};

struct alignas(PIECE_CELLS * CELL_BYTES) Piece {
  unsigned words[PIECE_CELLS * CELL_BYTES / 4];

  // Cells past the end of the row are zero.
  __device__ static Piece read(const Rows& rows, const Bits* row, int column) {
    Piece piece{};
#if ALIGNED
    if (column < rows.d) piece = *reinterpret_cast<const Piece*>(row + column);
#else
#pragma unroll
    for (int i = 0; i < PIECE_CELLS; i++) {
      const u64 bits = column + i < rows.d ? row[(column + i) * rows.column_step] : 0;
      piece.words[i * CELL_BYTES / 4] |= unsigned(bits) << 8 * (i * CELL_BYTES % 4);
      if constexpr (CELL_BYTES == 8) piece.words[2 * i + 1] = bits >> 32;
    }
#endif
    return piece;
  }

  __device__ Bits operator[](int i) const {
    if constexpr (CELL_BYTES == 8) return u64(words[2 * i + 1]) << 32 | words[2 * i];
    else return words[i * CELL_BYTES / 4] >> 8 * (i * CELL_BYTES % 4);
  }
};

struct alignas(16) Shifts {
  Real of[PIECE_CELLS];
};

// A lane's share of its warp's rows: a quarter of the columns of four of them.
struct Share {
  const Bits* starts[4];
  Real zooms[4];
  Piece pieces[4][PIECES];

  __device__ static int column_of(int chunk, int piece) {
    return chunk * CHUNK + (4 * piece + lane() % 4) * PIECE_CELLS;
  }

  __device__ void read(const Rows& rows, int chunk) {
#pragma unroll
    for (int r = 0; r < 4; r++)
#pragma unroll
      for (int p = 0; p < PIECES; p++)
        pieces[r][p] = Piece::read(rows, starts[r], column_of(chunk, p));
  }

  // The host pads the shifts with zeros to whole chunks.
  __device__ void convert(const Frame& frame, int chunk, unsigned (&words)[4][4]) const {
#pragma unroll
    for (int p = 0; p < PIECES; p++) {
#if BYTES
#pragma unroll
      for (int i = 0; i < 16; i++) words[i / 4][i % 4] = pieces[i / 4][p].words[i % 4];
#else
      const Shifts shifts = *reinterpret_cast<const Shifts*>(frame.shifts + column_of(chunk, p));
#pragma unroll
      for (int r = 0; r < 4; r++)
#pragma unroll
        for (int i = 0; i < PIECE_CELLS; i += 2)
          words[r][(p * PIECE_CELLS + i) / 2] =
              to_halves(Frame::place_quickly(pieces[r][p][i], zooms[r], shifts.of[i]),
                        Frame::place_quickly(pieces[r][p][i + 1], zooms[r], shifts.of[i + 1]));
#endif
    }
  }
};

// A thread's part in bringing a stage of packed centres to shared memory.
struct Courier {
  static constexpr int LOADS = (STAGE - 1) / THREADS + 1;
  uint4 held[LOADS];

  __device__ void read(const uint4* stage) {
#pragma unroll
    for (int i = 0; i < LOADS; i++) held[i] = stage[(threadIdx.x + i * THREADS) % STAGE];
  }

  __device__ void write(uint4* stage) const {
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      if (threadIdx.x < STAGE) stage[threadIdx.x + i * THREADS] = held[i];
  }
};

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

__device__ inline void score(float (&scores)[4][SPAN], const Product (&products)[2][TILES][4],
                             const float* offsets) {
#pragma unroll
  for (int first = 0; first < SPAN; first += 4) {
    const float4 four = *reinterpret_cast<const float4*>(offsets + first);
    const float offset[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int i = first; i < first + 4; i++)
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const Product(&tile)[4] = products[r / 2][i * PLANES / 2];
        const float product = BYTES ? tile[r % 2 * 2] * 0x1p-8f + tile[r % 2 * 2 + 1]
                                    : tile[r % 2 * 2 + i % 2];
        scores[r][i] = offset[i - first] - product;
      }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    shortlist(ROWS, double zoom, const Real* shifts, const float2* sizes, const uint4* packed,
              const float* offsets, const float2* limits, int k, unsigned* masks, int* labels,
              const i64* status) {
  __shared__ uint4 stages[2][STAGE];
  __shared__ Shortlist lists[4][THREADS];  // The products need the registers.
  if (halted(status)) return;
  const Rows rows = THE_ROWS;
  const Frame frame{zoom, shifts};
  const int chunks = (d - 1) / CHUNK + 1, panels = (k - 1) / (4 * SPAN) + 1;
  // The host launches fewer than 2^31 rows at a time. A lane's rows lie 8 apart.
  const int first_row = thread_number() - lane() + lane() / 4, last_row = n - 1;

  Share share;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    const int row = min(first_row + 8 * r, last_row);
    share.starts[r] = cells + row * row_step;
    share.zooms[r] = frame.zoom_of(rows, row);
    lists[r][threadIdx.x] = Shortlist::empty();
  }
  share.read(rows, 0);
  Courier courier;
  courier.read(packed);
  const Bound bound(limits, k, d);

  for (int panel = 0, turn = 0; panel < panels; panel++) {
    Product products[2][TILES][4] = {};
    for (int chunk = 0; chunk < chunks; chunk++, turn ^= 1) {
      courier.write(stages[turn]);
      unsigned words[4][4];
      share.convert(frame, chunk, words);
      // The next loads are in flight while this stage is multiplied.
      if (chunk + 1 < chunks || panel + 1 < panels) {
        courier.read(packed += STAGE);
        share.read(rows, chunk + 1 < chunks ? chunk + 1 : 0);
      }
      __syncthreads();
      multiply_stage(products, words, stages[turn]);
    }

    const int word = 4 * panel + lane() % 4;
    float scores[4][SPAN];
    score(scores, products, offsets + word * SPAN);
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const int row = first_row + 8 * r;
      Shortlist& list = lists[r][threadIdx.x];
      const float least = -warp_max(-least_of(scores[r], list.best), 4);
      const float limit = bound.limit(least, sizes[min(row, last_row)]);
      list.advance(least, limit, 4 * panel);
      const unsigned mask = list.note(scores[r], limit, word);
      if (row <= last_row) masks[word * n + row] = mask;
    }
  }

#pragma unroll
  for (int r = 0; r < 4; r++) {
    Shortlist list = lists[r][threadIdx.x];
    list.include(__shfl_xor_sync(WARP, list.only, 1));
    list.include(__shfl_xor_sync(WARP, list.only, 2));
    const int row = first_row + 8 * r;
    if (row <= last_row && lane() % 4 == 0) labels[row] = list.label();
  }
}
