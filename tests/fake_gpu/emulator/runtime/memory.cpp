// Checks each access for bounds, races and uninitialised shared memory, before it happens.
#include <algorithm>
#include <array>
#include <deque>

#include "runtime.h"

namespace emu {
namespace {

using memory::Access;
using ordering::precedes_now;

// Any number of reads, or of atomics, may be concurrent. Those of the lowest and the highest
// thread stand for the rest: threads synchronise in runs, and a run that holds both holds all.
struct Concurrent {
  Stamp lowest, highest;
  void add(Stamp stamp) {
    Stamp a = precedes_now(lowest) ? stamp : lowest, b = precedes_now(highest) ? stamp : highest;
    auto by_thread = [](Stamp x, Stamp y) { return x.who < y.who; };
    lowest = std::min(std::min(a, b, by_thread), stamp, by_thread);
    highest = std::max(std::max(a, b, by_thread), stamp, by_thread);
  }
};
struct History { Stamp write; Concurrent reads, atomics; };

// A word has one history until part of it is accessed alone.
struct Word { History whole; History* bytes; };

struct Region : Buffer {
  const void* declaration = nullptr;
  std::vector<Word> words;
  bool holds(const char* address, size_t count) const {
    size_t offset = address - start;
    return offset <= size && count <= size - offset;
  }
};

// Shared variables lie far apart, so that an overrun of one cannot land in the next.
constexpr size_t kSlots = 64, kSlotBytes = 1 << 20, kStaticSharedLimit = 48 << 10;
alignas(4096) char shared_slots[kSlots][kSlotBytes];
std::vector<Region> shared_regions, global_regions;
size_t static_shared_bytes;
std::deque<std::array<History, 4>> split_shared_words, split_global_words;

const char* const kAccessNames[] = {"read", "write", "atomic", "write"};

struct Site {
  const Region& region;
  size_t offset;
  Access access;
  bool shared;

  void require_after(Stamp earlier, const char* earlier_access) const {
    if (precedes_now(earlier)) return;
    fail("data race in %s memory: the %s by thread %u of block %u is unordered with a %s at byte "
         "%zu of %s", shared ? "shared" : "global", earlier_access, earlier.thread(),
         earlier.block(), kAccessNames[access], offset, region.name);
  }

  void record(History& history) const {
    require_after(history.write, "write");
    if (access != memory::kRead) {
      require_after(history.reads.lowest, "read");
      require_after(history.reads.highest, "read");
    }
    if (access != memory::kAtomic) {
      require_after(history.atomics.lowest, "atomic");
      require_after(history.atomics.highest, "atomic");
    }
    if (access == memory::kWrite) history = {ordering::now()};
    else if (access == memory::kPendingWrite) history = {};
    else if (shared && !history.write.time)
      fail("uninitialised shared memory, or a missing barrier or wait: %s at byte %zu of %s",
           kAccessNames[access], offset, region.name);
    else (access == memory::kRead ? history.reads : history.atomics).add(ordering::now());
  }
};

void record(Region& region, size_t offset, size_t size, Access access, bool shared) {
  if (region.words.empty()) region.words.resize((region.size + 3) / 4);
  Site site{region, offset, access, shared};
  for (size_t end = offset + size; offset < end;) {
    Word& word = region.words[offset / 4];
    if (!word.bytes && offset % 4 == 0 && end - offset >= 4) {
      site.record(word.whole);
      offset += 4;
      continue;
    }
    if (!word.bytes) {
      auto& bytes = (shared ? split_shared_words : split_global_words).emplace_back();
      bytes.fill(word.whole);
      word.bytes = bytes.data();
    }
    site.record(word.bytes[offset++ % 4]);
  }
}

[[noreturn]] void out_of_bounds(const char* address, size_t size, Access access, bool shared) {
  auto distance = [=](const Region& region) {
    return std::min(labs(address - region.start), labs(address - region.start - region.size));
  };
  const auto& regions = shared ? shared_regions : global_regions;
  const Region& nearest = *std::min_element(
      regions.begin(), regions.end(), [&](auto& a, auto& b) { return distance(a) < distance(b); });
  fail("out of bounds in %s memory: %s of %zu bytes at byte %td of %s, which has %zu",
       shared ? "shared" : "global", kAccessNames[access], size, address - nearest.start,
       nearest.name, nearest.size);
}

}  // namespace

void* dynamic_shared() { return shared_slots[0] + kSlotBytes / 2; }

void* static_shared(const void* declaration, const char* name, size_t size, size_t alignment) {
  for (const Region& region : shared_regions)
    if (region.declaration == declaration) return const_cast<char*>(region.start);
  static_shared_bytes += size;
  size_t total = static_shared_bytes + launch->dynamic_shared;
  if (static_shared_bytes > kStaticSharedLimit || total > launch->shared_limit)
    fail("launch limit: %s brings shared memory to %zu bytes", name, total);
  if (shared_regions.size() == kSlots) fail("the emulator holds only %zu shared variables", kSlots);
  // Aligned as declared and no better, so that a missing __align__ shows.
  char* start = shared_slots[shared_regions.size()] + kSlotBytes / 2 + alignment;
  shared_regions.push_back({{start, size, name, true}, declaration});
  return start;
}

void check_atomic(const void* address, size_t size) {
  if (uintptr_t(address) % size) fail("misaligned atomic of %zu bytes", size);
  if (!memory::is_shared(address)) ordering::pass_atomic(address);
  memory::check(address, size, memory::kAtomic, nullptr);
}

namespace memory {

void start_launch() {
  global_regions.clear();
  split_global_words.clear();
  for (size_t i = 0; i < launch->buffer_count; i++) global_regions.push_back({launch->buffers[i]});
  const char* dynamic = static_cast<char*>(dynamic_shared());
  shared_regions = {{{dynamic, launch->dynamic_shared, "dynamic shared memory", true}}};
  static_shared_bytes = 0;
}

void start_block() {
  for (Region& region : shared_regions) region.words.clear();
  split_shared_words.clear();
}

bool is_shared(const void* address) {
  return uintptr_t(address) - uintptr_t(shared_slots) < sizeof shared_slots;
}

void check(const void* pointer, size_t size, Access access, const void* caller) {
  if (!current) return;  // a library is initialising its variables as it loads
  const char* address = static_cast<const char*>(pointer);
  if (uintptr_t(address) - uintptr_t(current->stack) < kStackBytes) return;
  launch->fault_address = caller;
  if (is_shared(address)) {
    size_t slot = (address - shared_slots[0]) / kSlotBytes;
    if (slot >= shared_regions.size() || !shared_regions[slot].holds(address, size))
      out_of_bounds(address, size, access, true);
    record(shared_regions[slot], address - shared_regions[slot].start, size, access, true);
  } else {
    auto region = std::find_if(global_regions.begin(), global_regions.end(),
                               [=](const Region& r) { return r.holds(address, size); });
    if (region == global_regions.end()) out_of_bounds(address, size, access, false);
    // Nothing can race on a buffer that no thread may write, which spares most of the work.
    if (region->writable) record(*region, address - region->start, size, access, false);
    else if (access != kRead) fail("write to %s, which is const", region->name);
  }
  launch->fault_address = nullptr;
}

}  // namespace memory
}  // namespace emu
