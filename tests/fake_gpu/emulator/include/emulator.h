// What a compiled kernel and the emulator's runtime know of each other.
#pragma once

using size_t = __SIZE_TYPE__;
struct uint3 { unsigned x, y, z; };

namespace emu {

constexpr unsigned kAllLanes = ~0u;
constexpr size_t kExchangeBytes = 32;

// Bits of the x86 floating-point control register. Kernels run with kNearest | kFlush.
// Unlike a card's, their comparisons then take a subnormal double for zero, so none can be tested.
constexpr unsigned kNearest = 0x1F80, kDown = 0x3F80, kUp = 0x5F80, kTowardZero = 0x7F80;
constexpr unsigned kFlush = 0x8040;

// Constant for the life of a CUDA thread, so the compiler may call each of them just once.
[[gnu::const]] uint3 thread_index();
[[gnu::const]] uint3 block_index();
[[gnu::const]] uint3 block_shape();
[[gnu::const]] uint3 grid_shape();
[[gnu::const]] int lane();

[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
void launch_bounds(unsigned max_threads, unsigned min_blocks = 0);

// `line` tells one call site from another. The barrier returns how many threads voted true.
int barrier(bool vote, int line);
void warp_barrier(unsigned mask);
unsigned ballot(unsigned mask, bool vote, int line);
void post(unsigned mask, const void* value, size_t size, int line);
void collect(int from_lane, void* value, size_t size);

void* dynamic_shared();
void* static_shared(const void* declaration, const char* name, size_t size, size_t alignment);
void fence();
void check_atomic(const void* address, size_t size);

float half_to_float(unsigned short half);
unsigned short float_to_half(float value);

enum class Element { u8, s8, f16 };
struct MmaShape { int row_halves, depth_halves; };
void mma(MmaShape, Element a_type, Element b_type, void* c, const unsigned* a, const unsigned* b,
         int line);
void load_matrices(unsigned* registers, int count, const void* row, bool transposed, int line);
void start_copy(void* shared, const void* global, size_t size, size_t source_size);
void commit_copies();
void finish_copies(size_t groups_left);

template <class To, class From>
To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

// The building block of a twin: every lane of the warp gives `mine` and gets everyone's.
template <class T>
void exchange(T mine, T (&all)[32], int line = __builtin_LINE()) {
  static_assert(sizeof(T) <= kExchangeBytes);
  post(kAllLanes, &mine, sizeof mine, line);
  for (int from = 0; from < 32; from++) collect(from, &all[from], sizeof mine);
}

}  // namespace emu
