// Centres, rounded and laid out for the tensor cores.
//
// With BYTES, a cell is two bytes in fixed point, and otherwise a float16. A panel of centres is
// TILES tiles of 8 columns wide, and is stored one chunk of cells at a time.
//
// A product does not depend on the order of its terms. So each lane of the filter reads whole
// pieces of its rows straight into registers, and the centres' cells are put in the same order.
#include "rows.cuh"

constexpr int PLANES = BYTES ? 2 : 1;             // Columns of a tile for each centre.
constexpr int WORD_CENTERS = 2 * TILES / PLANES;  // Centres of a panel that one lane scores.
constexpr int LANE_CELLS = BYTES ? 16 : 8, CHUNK = 4 * LANE_CELLS;
constexpr int PIECE_CELLS = GATHERED || 16 / CELL_BYTES > LANE_CELLS ? LANE_CELLS : 16 / CELL_BYTES;
constexpr int PIECES = LANE_CELLS / PIECE_CELLS;
constexpr int STAGE = 32 * TILES;       // The uint4s in one chunk of one panel.
constexpr float FLOAT16_LIMIT = 32768;  // Float16 cannot hold a centre much farther out.

#if BYTES
using Operand = unsigned char;
using Product = int;
#else
using Operand = unsigned short;
using Product = float;
#endif

// Rounds centers (k, d) into packed (padded k, padded d), with one block for each padded centre.
// half_squares (padded k) gets half the rounded centre's squared length, or infinity for padding.
// center_norms (padded k) gets upper bounds on that length, and on how far rounding moved it.
extern "C" __global__ void pack(const double* centers, int k, int d, double factor,
                                const Real* shifts, Operand* packed, float* half_squares,
                                float2* center_norms, const i64* status) {
  if (halted(status)) return;
  const Normalization normalization{factor, shifts};
  const int center = blockIdx.x, chunks = (d - 1) / CHUNK + 1;
  const int panel = center / (4 * WORD_CENTERS), quarter = center / WORD_CENTERS % 4;
  double square = 0, error = 0;
  for (int column = threadIdx.x; column < chunks * CHUNK; column += blockDim.x) {
    const bool present = center < k && column < d;
    const double value =
        present ? normalization.apply(centers[i64(center) * d + column], column) : 0;
    const unsigned code =
        BYTES ? unsigned(rint(fmin(fmax(256 * value, 0.0), 65535.0)))
              : to_half(fmin(fmax(value, -1.0 * FLOAT16_LIMIT), 1.0 * FLOAT16_LIMIT));
    const double seen = BYTES ? code / 256.0 : from_half(code);
    square += seen * seen;
    error += (seen - value) * (seen - value);

    const int piece = column % CHUNK / PIECE_CELLS;
    for (int plane = 0; plane < PLANES; plane++) {
      const int slot = center % WORD_CENTERS * PLANES + plane;
      const int reader = 4 * (2 * quarter + slot % 2) + piece % 4;
      const i64 fragment = (i64(panel) * chunks + column / CHUNK) * STAGE + slot / 2 * 32 + reader;
      packed[fragment * LANE_CELLS + piece / 4 * PIECE_CELLS + column % PIECE_CELLS] =
          code >> 8 * plane;
    }
  }
  square = block_sum(square);
  error = block_sum(error);
  if (threadIdx.x) return;
  const bool scored = center < k && (BYTES || square < FLOAT16_LIMIT * FLOAT16_LIMIT);
  half_squares[center] = scored ? square / 2 : infinity();
  center_norms[center] =
      make_float2(scored ? 1.001 * sqrt(square) : 0, scored ? 1.001 * sqrt(error) : 0);
}
