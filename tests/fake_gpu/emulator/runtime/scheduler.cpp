// Runs each CUDA thread as a fibre. Fibres switch only at barriers and warp collectives, and a
// warp runs as far ahead of the others as the barriers let it.
#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <random>

#include "runtime.h"

// swapcontext makes a system call each time; this saves only what the calling convention needs.
extern "C" void switch_stack(void** save, void* resume);
asm(R"(
  .pushsection .text
  switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
  .popsection
)");

namespace emu {

Launch* launch;
Thread* current;
unsigned block_number, thread_count;

namespace {

enum Order { kForward, kReverse, kShuffled };
constexpr int kWarpBarrierLine = -1;  // __syncwarp calls match wherever they are
struct Abandoned {};

Thread threads[kMaxThreads];
alignas(16) char stacks[kMaxThreads][kStackBytes];
void* scheduler_stack;
int barrier_votes;
std::minstd_rand generator;

void yield() { switch_stack(&current->stack_pointer, scheduler_stack); }

void run_thread() {
  launch->call(launch->arguments);
  current->state = Thread::kExited;
  yield();
}

void start(unsigned index) {
  Thread& thread = threads[index];
  thread.state = Thread::kReady;
  thread.index = index;
  thread.stack = stacks[index];
  thread.copies.clear();
  thread.copy_groups = 0;
  // Staggered, or the top of every stack would compete for the same cache lines.
  void** top = reinterpret_cast<void**>(thread.stack + kStackBytes - index % 64 * 320);
  top[-2] = reinterpret_cast<void*>(run_thread);
  thread.stack_pointer = top - 8;  // six saved registers lie below the return address
}

void resume(Thread& thread) {
  current = &thread;
  switch_stack(&scheduler_stack, thread.stack_pointer);
  if (launch->fault[0]) throw Abandoned{};
}

std::vector<unsigned> in_order(size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (launch->order == kReverse) std::reverse(order.begin(), order.end());
  if (launch->order == kShuffled) std::shuffle(order.begin(), order.end(), generator);
  return order;
}

[[noreturn]] void diverged(const char* what, const Thread& waiting, const char* reason) {
  snprintf(launch->fault, sizeof launch->fault,
           "divergent %s: thread %u of block %u waits at line %d for threads that %s", what,
           waiting.index, block_number, waiting.line, reason);
  throw Abandoned{};
}

bool all_arrived(unsigned warp, const Thread& leader) {
  for (unsigned rest = leader.mask; rest; rest &= rest - 1) {
    unsigned index = 32 * warp + __builtin_ctz(rest);
    const Thread& peer = threads[index];
    if (index >= thread_count || peer.state != Thread::kAtCollective || peer.mask != leader.mask ||
        peer.line != leader.line)
      return false;
  }
  return true;
}

// Completes each collective whose lanes have all arrived. Returns whether there was one.
bool complete_collectives(unsigned warp) {
  const Thread* stuck = nullptr;
  bool completed = false;
  for (unsigned index = 32 * warp; index < std::min(32 * warp + 32, thread_count); index++) {
    const Thread& leader = threads[index];
    if (leader.state != Thread::kAtCollective) continue;
    if (!all_arrived(warp, leader)) {
      stuck = &leader;
      continue;
    }
    if (leader.line == kWarpBarrierLine) ordering::pass_warp_barrier(warp, leader.mask);
    for (unsigned rest = leader.mask; rest; rest &= rest - 1) {
      Thread& peer = threads[32 * warp + __builtin_ctz(rest)];
      memcpy(peer.delivered, peer.posted, kExchangeBytes);
      peer.state = Thread::kReady;
    }
    completed = true;
  }
  if (stuck && !completed) diverged("warp collective", *stuck, "are in its mask but never come");
  return completed;
}

// Returns false once every thread has exited.
bool complete_barrier() {
  Thread* end = threads + thread_count;
  Thread* first = std::find_if(threads, end, [](Thread& t) { return t.state != Thread::kExited; });
  if (first == end) return false;
  barrier_votes = 0;
  for (Thread* thread = threads; thread != end; thread++) {
    if (thread->state == Thread::kExited) diverged("barrier", *first, "have exited");
    if (thread->line != first->line) diverged("barrier", *first, "wait at another");
    barrier_votes += thread->posted[0];
    thread->state = Thread::kReady;
  }
  ordering::pass_barrier();
  return true;
}

void run_block() {
  ordering::start_block();
  memory::start_block();
  for (unsigned index = 0; index < thread_count; index++) start(index);
  do {
    std::vector<unsigned> lanes = in_order(32);
    for (unsigned warp : in_order((thread_count + 31) / 32)) {
      do {
        for (unsigned lane : lanes) {
          unsigned index = 32 * warp + lane;
          if (index < thread_count && threads[index].state == Thread::kReady)
            resume(threads[index]);
        }
      } while (complete_collectives(warp));
    }
  } while (complete_barrier());
}

uint3 unravel(unsigned index, uint3 shape) {
  return {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

}  // namespace

uint3 thread_index() { return unravel(current->index, launch->block); }
uint3 block_index() { return unravel(block_number, launch->grid); }
uint3 block_shape() { return launch->block; }
uint3 grid_shape() { return launch->grid; }
int lane() { return current->index % 32; }

void fail(const char* format, ...) {
  char what[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  snprintf(launch->fault, sizeof launch->fault, "%s, in thread %u of block %u", what,
           current->index, block_number);
  yield();
  __builtin_unreachable();
}

void launch_bounds(unsigned max_threads, unsigned) {
  if (thread_count > max_threads)
    fail("launch limit: %u threads exceed __launch_bounds__(%u)", thread_count, max_threads);
}

int barrier(bool vote, int line) {
  current->state = Thread::kAtBarrier;
  current->line = line;
  current->posted[0] = vote;
  yield();
  return barrier_votes;
}

void post(unsigned mask, const void* value, size_t size, int line) {
  if (!(mask >> lane() & 1)) fail("divergent warp collective: mask %#x omits the caller", mask);
  current->state = Thread::kAtCollective;
  current->mask = mask;
  current->line = line;
  memcpy(current->posted, value, size);
  yield();
}

const char* delivered_by(int from_lane) {
  if (from_lane < 0 || from_lane > 31 || !(current->mask >> from_lane & 1))
    fail("divergent warp collective: lane %d is read at line %d but is not in the mask", from_lane,
         current->line);
  return current[from_lane - lane()].delivered;
}

void collect(int from_lane, void* value, size_t size) {
  memcpy(value, delivered_by(from_lane), size);
}

void warp_barrier(unsigned mask) { post(mask, "", 0, kWarpBarrierLine); }

unsigned ballot(unsigned mask, bool vote, int line) {
  post(mask, &vote, 1, line);
  unsigned votes = 0;
  for (int from = 0; from < 32; from++)
    if (mask >> from & 1) votes |= unsigned(*delivered_by(from)) << from;
  return votes;
}

extern "C" [[gnu::visibility("default")]] void run_launch(Launch* request) {
  launch = request;
  thread_count = launch->block.x * launch->block.y * launch->block.z;
  generator.seed(launch->seed);
  ordering::start_launch();
  memory::start_launch();
  unsigned host_control = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(kNearest | kFlush);
  try {
    for (unsigned block : in_order(size_t(launch->grid.x) * launch->grid.y * launch->grid.z)) {
      block_number = block;
      run_block();
    }
  } catch (Abandoned) {
    // The reason is in launch->fault.
  }
  __builtin_ia32_ldmxcsr(host_control);
  current = nullptr;
}

}  // namespace emu
