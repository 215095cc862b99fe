// CUDA's keywords, vector types, barriers, warp collectives and atomics, for g++.
#pragma once
#include "emulator.h"
#include "entry.h"
#include "arithmetic.h"
#include "twins.h"

#define __global__ inline  // so that only the kernel being built is compiled
#define __device__
#define __host__
#define __constant__ const
#define __forceinline__ inline
#define __noinline__
#define __align__(n) __attribute__((aligned(n)))
#define threadIdx emu::thread_index()
#define blockIdx emu::block_index()
#define blockDim emu::block_shape()
#define gridDim emu::grid_shape()
constexpr int warpSize = 32;

#define VECTORS(name, T)                                                                   \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                       \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };            \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                               \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, signed char) VECTORS(uchar, unsigned char)
VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned)
VECTORS(longlong, long long) VECTORS(ulonglong, unsigned long long)
VECTORS(float, float) VECTORS(double, double)
#undef VECTORS

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }

// The C library's copy would escape the memory checks.
inline void* memcpy(void* to, const void* from, size_t size) {
  for (size_t i = 0; i < size; i++) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
  return to;
}
extern "C" int printf(const char*, ...);
[[noreturn]] inline void __trap() { emu::fail("the kernel called __trap"); }

#define SITE int line = __builtin_LINE()
inline void __syncthreads(SITE) { emu::barrier(false, line); }
inline int __syncthreads_count(int vote, SITE) { return emu::barrier(vote, line); }
inline int __syncthreads_or(int vote, SITE) { return emu::barrier(vote, line) != 0; }
inline int __syncthreads_and(int vote, SITE) { return emu::barrier(!vote, line) == 0; }
inline void __syncwarp(unsigned mask = emu::kAllLanes) { emu::warp_barrier(mask); }
inline void __threadfence() { emu::fence(); }

inline unsigned __ballot_sync(unsigned mask, int vote, SITE) {
  return emu::ballot(mask, vote, line);
}
inline int __any_sync(unsigned mask, int vote, SITE) { return emu::ballot(mask, vote, line) != 0; }
inline int __all_sync(unsigned mask, int vote, SITE) { return emu::ballot(mask, !vote, line) == 0; }

namespace emu {
// Narrow integers travel as int, and structs not at all: hence the unary plus.
template <class T>
auto shuffle(unsigned mask, T value, int from_lane, int line) {
  auto word = +value;
  post(mask, &word, sizeof word, line);
  collect(from_lane, &word, sizeof word);
  return word;
}
}  // namespace emu

template <class T>
auto __shfl_sync(unsigned mask, T value, int from, int width = 32, SITE) {
  return emu::shuffle(mask, value, (emu::lane() & -width) + (from & (width - 1)), line);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, SITE) {
  unsigned me = emu::lane();
  return emu::shuffle(mask, value, me % width >= delta ? me - delta : me, line);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, SITE) {
  unsigned me = emu::lane();
  return emu::shuffle(mask, value, me % width + delta < width ? me + delta : me, line);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, SITE) {
  int me = emu::lane(), other = me ^ bits;
  return emu::shuffle(mask, value, other / width <= me / width ? other : me, line);
}
template <class T>
unsigned __match_any_sync(unsigned mask, T value, SITE) {
  emu::post(mask, &value, sizeof value, line);
  unsigned peers = 0;
  for (int from = 0; from < 32; from++) {
    T other;
    if (!(mask >> from & 1)) continue;
    emu::collect(from, &other, sizeof other);
    peers |= unsigned(other == value) << from;
  }
  return peers;
}
#undef SITE

// Threads switch only at barriers and collectives, so a plain update is atomic.
#define UNCHECKED [[gnu::no_sanitize("thread", "undefined"), gnu::noinline]] inline
#define ATOMIC(name, T, updated)             \
  UNCHECKED T name(T* address, T value) {    \
    emu::check_atomic(address, sizeof(T));   \
    T old = *address;                        \
    *address = updated;                      \
    return old;                              \
  }
#define ATOMIC_CAS(T)                                         \
  UNCHECKED T atomicCAS(T* address, T expected, T value) {    \
    emu::check_atomic(address, sizeof(T));                    \
    T old = *address;                                         \
    if (old == expected) *address = value;                    \
    return old;                                               \
  }
#define EXTREME_ATOMICS(T) \
  ATOMIC(atomicMin, T, min(old, value)) ATOMIC(atomicMax, T, max(old, value))
#define INTEGER_ATOMICS(T)                                                 \
  ATOMIC(atomicAdd, T, old + value) ATOMIC(atomicExch, T, value)           \
  ATOMIC(atomicAnd, T, old & value) ATOMIC(atomicOr, T, old | value)       \
  ATOMIC(atomicXor, T, old ^ value) EXTREME_ATOMICS(T) ATOMIC_CAS(T)
INTEGER_ATOMICS(int) INTEGER_ATOMICS(unsigned) INTEGER_ATOMICS(unsigned long long)
EXTREME_ATOMICS(long long) ATOMIC_CAS(unsigned short)
ATOMIC(atomicSub, int, old - value) ATOMIC(atomicSub, unsigned, old - value)
ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
ATOMIC(atomicAdd, float, old + value) ATOMIC(atomicExch, float, value)
ATOMIC(atomicAdd, double, __dadd_rn(old, value))
#undef INTEGER_ATOMICS
#undef EXTREME_ATOMICS
#undef ATOMIC_CAS
#undef ATOMIC
#undef UNCHECKED
