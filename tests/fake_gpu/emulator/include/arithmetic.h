// CUDA's integer and floating-point functions.
#pragma once
#include "emulator.h"

namespace emu {

// Keeps the compiler from moving arithmetic across a change of the control register.
template <class T>
[[gnu::always_inline]] inline void pin(T& value) { asm volatile("" : "+xr"(value)); }

template <class Operation, class... T>
auto compute(unsigned control, Operation operation, T... operands) {
  __builtin_ia32_ldmxcsr(control);
  (pin(operands), ...);
  auto result = operation(operands...);
  pin(result);
  __builtin_ia32_ldmxcsr(kNearest | kFlush);
  return result;
}

// The CPU flushes both widths or neither, and a GPU only float32. Changing mode is slow, so a
// double is computed again only when a subnormal could have mattered.
template <class Operation>
double compute_double(unsigned rounding, Operation operation, double a, double b) {
  if (rounding == kNearest) {
    double result = operation(a, b), size = __builtin_fabs(result);
    if (size > 1e-280 && size < 1e308) return result;
  }
  return compute(rounding, operation, a, b);
}

// GPU conversions saturate where C++ leaves the result undefined. NaN gives 0, except that a
// double or a 64-bit result gives the top bit alone.
template <class Integer, class Real>
Integer saturate(Real whole) {
  constexpr bool is_signed = Integer(-1) < 0;
  constexpr Integer top_bit = Integer(1ull << (8 * sizeof(Integer) - 1));
  constexpr Integer lowest = is_signed ? top_bit : 0, highest = ~lowest;
  if (whole != whole) return sizeof(Real) == 4 && sizeof(Integer) == 4 ? 0 : top_bit;
  return whole <= Real(lowest) ? lowest : whole >= Real(highest) ? highest : Integer(whole);
}

}  // namespace emu

#define BINARY(name, suffix, mode, op)                                                     \
  inline float __f##name##suffix(float a, float b) {                                       \
    if (mode == emu::kNearest) return a op b;                                              \
    return emu::compute(mode | emu::kFlush, [](float a, float b) { return a op b; }, a, b); \
  }                                                                                        \
  inline double __d##name##suffix(double a, double b) {                                    \
    return emu::compute_double(mode, [](double a, double b) { return a op b; }, a, b);     \
  }
#define UNARY(name, To, From, control, result) \
  inline To name(From x) { return emu::compute(control, [](From x) -> To { return result; }, x); }
#define FUSED(name, T, control, fma)                                                  \
  inline T name(T a, T b, T c) {                                                      \
    return emu::compute(control, [](T a, T b, T c) { return fma(a, b, c); }, a, b, c); \
  }
#define TO_INTEGER(name, To, From, whole) \
  inline To name(From x) { return emu::saturate<To>(From(whole(x))); }
#define ROUNDED(suffix, mode, whole)                                                  \
  BINARY(add, suffix, mode, +) BINARY(sub, suffix, mode, -)                           \
  BINARY(mul, suffix, mode, *) BINARY(div, suffix, mode, /)                           \
  FUSED(__fmaf##suffix, float, mode | emu::kFlush, __builtin_fmaf)                    \
  FUSED(__fma##suffix, double, mode, __builtin_fma)                                   \
  UNARY(__fsqrt##suffix, float, float, mode | emu::kFlush, __builtin_sqrtf(x))        \
  UNARY(__frcp##suffix, float, float, mode | emu::kFlush, 1 / x)                      \
  UNARY(__dsqrt##suffix, double, double, mode, __builtin_sqrt(x))                     \
  UNARY(__double2float##suffix, float, double, mode | emu::kFlush, x)                 \
  UNARY(__int2float##suffix, float, int, mode, x)                                     \
  UNARY(__uint2float##suffix, float, unsigned, mode, x)                               \
  UNARY(__ll2float##suffix, float, long long, mode, x)                                \
  UNARY(__ll2double##suffix, double, long long, mode, x)                              \
  UNARY(__ull2double##suffix, double, unsigned long long, mode, x)                    \
  TO_INTEGER(__float2int##suffix, int, float, whole)                                  \
  TO_INTEGER(__float2uint##suffix, unsigned, float, whole)                            \
  TO_INTEGER(__float2ll##suffix, long long, float, whole)                             \
  TO_INTEGER(__double2int##suffix, int, double, whole)                                \
  TO_INTEGER(__double2ll##suffix, long long, double, whole)                           \
  TO_INTEGER(__double2ull##suffix, unsigned long long, double, whole)
ROUNDED(_rn, emu::kNearest, __builtin_rint) ROUNDED(_rz, emu::kTowardZero, __builtin_trunc)
ROUNDED(_rd, emu::kDown, __builtin_floor) ROUNDED(_ru, emu::kUp, __builtin_ceil)
#undef ROUNDED
#undef TO_INTEGER
#undef FUSED
#undef UNARY
#undef BINARY

#define MATH(name, arguments, ...)                                                            \
  template <class T = double> T name(__VA_ARGS__) {                                           \
    if constexpr (sizeof(T) == 4) return __builtin_##name##f arguments;                       \
    else return __builtin_##name arguments;                                                   \
  }                                                                                           \
  template <class... A> float name##f(A... values) { return name<float>(values...); }
MATH(fabs, (x), T x) MATH(sqrt, (x), T x) MATH(exp2, (x), T x) MATH(log2, (x), T x)
MATH(floor, (x), T x) MATH(ceil, (x), T x) MATH(trunc, (x), T x) MATH(rint, (x), T x)
MATH(fmin, (x, y), T x, T y) MATH(fmax, (x, y), T x, T y) MATH(copysign, (x, y), T x, T y)
MATH(ldexp, (x, n), T x, int n) MATH(frexp, (x, n), T x, int* n)
MATH(fma, (x, y, z), T x, T y, T z)
#undef MATH
inline double fmin(double x, double y) { return __builtin_fmin(x, y); }  // for mixed widths
inline double fmax(double x, double y) { return __builtin_fmax(x, y); }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }

// A NaN loses to a number, as in fmin and fmax.
template <class A, class B> auto min(A a, B b) { return +(b < a || a != a ? b : a); }
template <class A, class B> auto max(A a, B b) { return +(b > a || a != a ? b : a); }

#define BIT_CASTS(name, T, other_name, Other)                                      \
  inline Other __##name##_as_##other_name(T x) { return emu::bit_cast<Other>(x); } \
  inline T __##other_name##_as_##name(Other x) { return emu::bit_cast<T>(x); }
BIT_CASTS(float, float, int, int) BIT_CASTS(float, float, uint, unsigned)
BIT_CASTS(double, double, longlong, long long)
#undef BIT_CASTS
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += (a >> bit & 255) * (b >> bit & 255);
  return sum;
}
inline int __dp4a(int a, int b, int sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += (signed char)(a >> bit) * (signed char)(b >> bit);
  return sum;
}
