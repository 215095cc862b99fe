// Centres, rounded and laid out for the tensor cores.
//
// With BYTES, a cell becomes two bytes in fixed point, and otherwise a half. A panel of centres is
// TILES tiles of 8 columns wide, and is stored one chunk of cells at a time.
//
// A product does not depend on the order of its terms. So each lane of the filter reads whole
// pieces of its rows straight into registers, and the centres' cells are put in the same order.
#include "rows.cuh"

constexpr int PLANES = BYTES ? 2 : 1;     // Columns of a tile for each centre.
constexpr int SPAN = 2 * TILES / PLANES;  // Centres of a panel that one lane scores.
constexpr int LANE_CELLS = BYTES ? 16 : 8, CHUNK = 4 * LANE_CELLS;
constexpr int PIECE_CELLS = 16 / CELL_BYTES < LANE_CELLS ? 16 / CELL_BYTES : LANE_CELLS;
constexpr int PIECES = LANE_CELLS / PIECE_CELLS;
constexpr int STAGE = 32 * TILES;  // The uint4s in one chunk of one panel.
constexpr float FAR = 32768;       // Halves cannot hold a centre much farther out.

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
