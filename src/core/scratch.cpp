#include "core/scratch.h"

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

namespace unmix {
namespace {

constexpr std::align_val_t kCacheLine{Scratch::kAlignment};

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

Scratch::Scratch() : pool_(&thread_pool()), first_slot_(pool_->used) {}

Scratch::Scratch(Scratch* outer)
    : pool_(outer->pool_),
      first_slot_(pool_ != nullptr ? pool_->used : 0),
      memory_(outer->memory_),
      outer_(outer),
      taken_(outer->taken_) {}

Scratch::~Scratch() {
  if (pool_ != nullptr) pool_->used = first_slot_;
  if (outer_ != nullptr) outer_->most_taken_ = std::max(outer_->most_taken_, most_taken_);
}

void* Scratch::take_bytes(std::size_t bytes) {
  const std::size_t first = taken_;
  taken_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  most_taken_ = std::max(most_taken_, taken_);
  if (pool_ == nullptr) return memory_ + first;
  if (pool_->used == pool_->slots.size()) pool_->slots.emplace_back();
  Slot& slot = pool_->slots[pool_->used];
  if (slot.bytes < bytes) {
    slot = {};
    slot.memory.reset(::operator new(bytes, kCacheLine));
    slot.bytes = bytes;
  }
  ++pool_->used;
  return slot.memory.get();
}

}  // namespace unmix
