// C++ twins of PTX instructions. A wrapper calls one in place of its asm statement:
//
//   #ifdef CUDA_EMULATOR
//     emu::mma_m16n8k8_f16(c, a, b);
//   #else
//     asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 ...");
//   #endif
//
// Registers come in PTX's order. A twin exists only on the architectures that have its instruction.
// half_to_float, float_to_half and exchange, for writing further twins, are in emulator.h.
#pragma once
#include "emulator.h"

namespace emu {

#define SITE int line = __builtin_LINE()

template <Element A = Element::u8, Element B = A>
void mma_m8n8k16(int (&c)[2], unsigned a, unsigned b, SITE) {
  mma({1, 1}, A, B, c, &a, &b, line);
}
inline void mma_m16n8k8_f16(float (&c)[4], const unsigned (&a)[2], unsigned b, SITE) {
  mma({2, 1}, Element::f16, Element::f16, c, a, &b, line);
}

// `row` is an ordinary pointer into shared memory.
template <bool transposed = false, int count>
void ldmatrix(unsigned (&registers)[count], const void* row, SITE) {
  static_assert(count == 1 || count == 2 || count == 4);
  load_matrices(registers, count, row, transposed, line);
}

#if __CUDA_ARCH__ >= 800
template <Element A = Element::u8, Element B = A>
void mma_m16n8k32(int (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2], SITE) {
  mma({2, 2}, A, B, c, a, b, line);
}
inline void mma_m16n8k16_f16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2], SITE) {
  mma({2, 2}, Element::f16, Element::f16, c, a, b, line);
}

// Bytes past `source_size` are filled with zeros. Nothing arrives until it is waited for.
template <size_t size>
void cp_async(void* shared, const void* global, size_t source_size = size) {
  static_assert(size == 4 || size == 8 || size == 16);
  start_copy(shared, global, size, source_size);
}
inline void cp_async_commit_group() { commit_copies(); }
inline void cp_async_wait_group(size_t groups_left) { finish_copies(groups_left); }
#endif

#undef SITE

}  // namespace emu
