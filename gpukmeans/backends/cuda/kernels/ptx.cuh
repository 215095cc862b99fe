// All the inline PTX, each instruction beside the twin that the tests' emulator runs instead.

// Either way, a cast would flush a subnormal float to zero, since CuPy compiles with -ftz.
__device__ inline double widen(unsigned single) {
#ifdef CUDA_EMULATOR
  double subnormal = (single >> 31 ? -0x1p-149 : 0x1p-149) * (single & 0x7fffff);
  return single & 0x7f800000 ? __uint_as_float(single) : subnormal;
#else
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(__uint_as_float(single)));
  return wide;
#endif
}

__device__ inline float narrow(double wide) {
#ifdef CUDA_EMULATOR
  return emu::compute(emu::kNearest, [](double wide) { return float(wide); }, wide);
#else
  float single;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(single) : "d"(wide));
  return single;
#endif
}

__device__ inline float from_half(unsigned short half) {
#ifdef CUDA_EMULATOR
  return emu::half_to_float(half);
#else
  float single;
  asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"(half));
  return single;
#endif
}

__device__ inline unsigned short to_half(float single) {
#ifdef CUDA_EMULATOR
  return emu::float_to_half(single);
#else
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(single));
  return half;
#endif
}

__device__ inline unsigned to_halves(float low, float high) {
#if defined(CUDA_EMULATOR) || __CUDA_ARCH__ < 800
  return to_half(low) | unsigned(to_half(high)) << 16;
#else
  unsigned halves;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(high), "f"(low));
  return halves;
#endif
}

// A warp adds the products of 16 rows and 8 columns to c. With lane = 4 * group + quarter:
//   a[0] and a[2] are words of row `group`, and a[1] and a[3] the same words of row `group + 8`;
//   b[0] and b[1] are the words of column `group` that they multiply;
//   c[i] is row `group + 8 * (i / 2)` and column `2 * quarter + i % 2`.
// A word holds two halves here, and four unsigned bytes below.
__device__ inline void multiply(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ < 800
#pragma unroll
  for (int i = 0; i < 2; i++) {
#ifdef CUDA_EMULATOR
    emu::mma_m16n8k8_f16(c, {a[2 * i], a[2 * i + 1]}, b[i]);
#else
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6},"
        " {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
#endif
  }
#elif defined(CUDA_EMULATOR)
  emu::mma_m16n8k16_f16(c, a, b);
#else
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9},"
      " {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

__device__ inline void multiply(int (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ < 800
#pragma unroll
  for (int i = 0; i < 4; i++) {
    int pair[2] = {c[i % 2 * 2], c[i % 2 * 2 + 1]};
#ifdef CUDA_EMULATOR
    emu::mma_m8n8k16(pair, a[i], b[i / 2]);
#else
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+r"(pair[0]), "+r"(pair[1])
                 : "r"(a[i]), "r"(b[i / 2]));
#endif
    c[i % 2 * 2] = pair[0];
    c[i % 2 * 2 + 1] = pair[1];
  }
#elif defined(CUDA_EMULATOR)
  emu::mma_m16n8k32(c, a, b);
#else
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9},"
      " {%0,%1,%2,%3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

// Copies 16 bytes from global to shared memory. They arrive by the next finish_copies.
__device__ inline void start_copy(uint4* shared, const uint4* global) {
#if __CUDA_ARCH__ < 800
  *shared = *global;
#elif defined(CUDA_EMULATOR)
  emu::cp_async<16>(shared, global);
#else
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(unsigned(__cvta_generic_to_shared(shared))), "l"(global)
               : "memory");
#endif
}

__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800 && defined(CUDA_EMULATOR)
  emu::cp_async_commit_group();
  emu::cp_async_wait_group(0);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
