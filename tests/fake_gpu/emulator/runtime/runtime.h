// State that the parts of the runtime share. One launch runs at a time, and one block of it.
#pragma once
#include <cstdint>
#include <cstring>
#include <vector>

#include "../include/emulator.h"

#pragma GCC visibility push(hidden)
namespace emu {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 128 << 10;

// These two mirror structures in kernel.py.
struct Buffer { const char* start; size_t size; const char* name; bool writable; };
struct Launch {
  void (*call)(void**);
  void** arguments;
  const Buffer* buffers;
  size_t buffer_count;
  uint3 grid, block;
  size_t dynamic_shared, shared_limit;
  int order;
  unsigned seed;
  const void* fault_address;
  char fault[512];
};

struct Copy { char* to; const char* from; size_t size, source_size, group; };

struct Thread {
  enum { kReady, kAtBarrier, kAtCollective, kExited } state;
  unsigned index, mask;
  int line;
  char* stack;
  void* stack_pointer;
  char posted[kExchangeBytes], delivered[kExchangeBytes];
  std::vector<Copy> copies;
  size_t copy_groups;
};

extern Launch* launch;
extern Thread* current;
extern unsigned block_number, thread_count;

const char* delivered_by(int lane);

// When something happened, and in which thread of the grid. Time 0 is never.
struct Stamp {
  uint32_t time, who;
  unsigned block() const { return who / kMaxThreads; }
  unsigned thread() const { return who % kMaxThreads; }
};

namespace ordering {
void start_launch();
void start_block();
void pass_barrier();
void pass_warp_barrier(unsigned warp, unsigned mask);
void pass_atomic(const void* address);
Stamp now();
bool precedes_now(Stamp earlier);
}  // namespace ordering

namespace memory {
enum Access { kRead, kWrite, kAtomic, kPendingWrite };
void start_launch();
void start_block();
void check(const void* address, size_t size, Access access, const void* caller);
bool is_shared(const void* address);
}  // namespace memory

}  // namespace emu
#pragma GCC visibility pop

#define CALLER __builtin_return_address(0)
