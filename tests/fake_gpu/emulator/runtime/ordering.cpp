// Decides whether CUDA guarantees that an earlier access is visible to the running thread.
//
// Within a block only __syncthreads and __syncwarp order accesses; shuffles and votes do not.
// Between blocks, the first must fence and then use an atomic, and the second must use an atomic
// on the same address: the "last block done" pattern.
#include <algorithm>
#include <map>

#include "runtime.h"

namespace emu {
namespace {

// For each thread of a block, the time before which its accesses are covered.
using Horizon = std::vector<uint32_t>;

uint32_t time, last_barrier, last_warp_barrier[kMaxThreads / 32];
uint32_t last_met[kMaxThreads][32];  // under a partial mask, by thread and lane

bool block_has_fenced;
Horizon fenced, fenced_before_barrier;
uint32_t fenced_for_all;  // a fence also covers whatever a barrier ordered before it
std::map<const void*, std::map<unsigned, Horizon>> released;  // by atomic address, then by block
std::map<const void*, Stamp> acquired;

bool precedes_within_block(Stamp earlier) {
  unsigned other = earlier.thread(), me = current->index;
  if (other == me || earlier.time < last_barrier) return true;
  return other / 32 == me / 32 &&
         earlier.time < std::max(last_warp_barrier[me / 32], last_met[me][other % 32]);
}

bool precedes_across_blocks(Stamp earlier) {
  for (auto [address, acquisition] : acquired) {
    const auto& blocks = released[address];
    auto release = blocks.find(earlier.block());
    if (release != blocks.end() && earlier.time < release->second[earlier.thread()] &&
        precedes_within_block(acquisition))
      return true;
  }
  return false;
}

}  // namespace

void fence() {
  block_has_fenced = true;
  fenced[current->index] = ++time;
  fenced_for_all = last_barrier;
}

namespace ordering {

void start_launch() {
  time = 0;
  released.clear();
  memset(last_warp_barrier, 0, sizeof last_warp_barrier);
  memset(last_met, 0, thread_count * sizeof *last_met);
}

void start_block() {
  last_barrier = ++time;
  block_has_fenced = false;
  fenced.assign(thread_count, 0);
  fenced_before_barrier = fenced;
  fenced_for_all = 0;
  acquired.clear();
}

void pass_barrier() {
  last_barrier = ++time;
  if (block_has_fenced) fenced_before_barrier = fenced;
}

void pass_warp_barrier(unsigned warp, unsigned mask) {
  ++time;
  if (mask == kAllLanes) {
    last_warp_barrier[warp] = time;
    return;
  }
  for (unsigned a = 0; a < 32; a++)
    for (unsigned b = 0; b < 32; b++)
      if (mask >> a & mask >> b & 1) last_met[32 * warp + a][b] = time;
}

void pass_atomic(const void* address) {
  if (released.count(address)) acquired.emplace(address, now());
  if (!block_has_fenced) return;
  Horizon& horizon = released[address][block_number];
  horizon.resize(thread_count);
  for (unsigned thread = 0; thread < thread_count; thread++)
    horizon[thread] = std::max({horizon[thread], fenced_before_barrier[thread], fenced_for_all});
  horizon[current->index] = std::max(horizon[current->index], fenced[current->index]);
}

Stamp now() { return {time, block_number * kMaxThreads + current->index}; }

bool precedes_now(Stamp earlier) {
  if (!earlier.time) return true;
  return earlier.block() == block_number ? precedes_within_block(earlier)
                                         : precedes_across_blocks(earlier);
}

}  // namespace ordering
}  // namespace emu
