#include "core/scratch.h"

#include <memory>
#include <new>
#include <vector>

namespace unmix {
namespace {

constexpr std::align_val_t kCacheLine{64};

struct AlignedDelete {
  void operator()(void* memory) const { ::operator delete(memory, kCacheLine); }
};

// One allocation a request, so that AddressSanitizer sees each array's end.
struct Slot {
  std::unique_ptr<void, AlignedDelete> memory;
  std::size_t bytes = 0;
};

}  // namespace

struct Scratch::Pool {
  std::vector<Slot> slots;
  std::size_t used = 0;
};

Scratch::Pool& Scratch::thread_pool() {
  thread_local Pool pool;
  return pool;
}

Scratch::Scratch() : pool_(thread_pool()), first_slot_(pool_.used) {}

Scratch::~Scratch() { pool_.used = first_slot_; }

void* Scratch::take_bytes(std::size_t bytes) {
  if (pool_.used == pool_.slots.size()) pool_.slots.emplace_back();
  Slot& slot = pool_.slots[pool_.used];
  if (slot.bytes < bytes) {
    slot = {};
    slot.memory.reset(::operator new(bytes, kCacheLine));
    slot.bytes = bytes;
  }
  ++pool_.used;
  return slot.memory.get();
}

}  // namespace unmix
