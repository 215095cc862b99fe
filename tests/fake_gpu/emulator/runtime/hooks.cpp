// Kernels are compiled with g++'s sanitizers, and linked to these hooks instead of their libraries.
#include "runtime.h"

using namespace emu;

#define ACCESS_HOOKS(size)                                                                   \
  void __tsan_read##size(void* at) { memory::check(at, size, memory::kRead, CALLER); }       \
  void __tsan_write##size(void* at) { memory::check(at, size, memory::kWrite, CALLER); }
#define UNDEFINED_HOOK(name, what)    \
  void __ubsan_handle_##name() {      \
    launch->fault_address = CALLER;   \
    fail(what);                       \
  }

extern "C" {
void __tsan_init() {}
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void* at, size_t size) { memory::check(at, size, memory::kRead, CALLER); }
void __tsan_write_range(void* at, size_t size) { memory::check(at, size, memory::kWrite, CALLER); }

UNDEFINED_HOOK(type_mismatch_v1, "misaligned access")
UNDEFINED_HOOK(out_of_bounds, "out of bounds: an index passes the end of a fixed-size array")
UNDEFINED_HOOK(add_overflow, "signed overflow in an addition")
UNDEFINED_HOOK(sub_overflow, "signed overflow in a subtraction")
UNDEFINED_HOOK(mul_overflow, "signed overflow in a multiplication")
UNDEFINED_HOOK(negate_overflow, "signed overflow in a negation")
UNDEFINED_HOOK(divrem_overflow, "integer division by zero, or overflow")
UNDEFINED_HOOK(shift_out_of_bounds, "a shift is negative or wider than its operand")
}
