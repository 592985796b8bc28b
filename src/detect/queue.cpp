#include "detect/queue.h"

#include <algorithm>

namespace unmix::detection {

const Tile* Queue::next(std::size_t most_steps) {
  if (next_ >= end_) return nullptr;
  if (rows_ != nullptr) {
    regroup();
    next_ += lanes_;
  } else {
    batch_.deal(next_, std::min(most_steps, end_ - next_), tile_, room_);
    next_ += tile_.steps;
  }
  return &tile_;
}

void Queue::regroup() {
  tile_.changed = tile_.lanes == nullptr ? kAllOperands : batch_.varying();
  tile_.lanes = &room_;
  for (std::size_t lane = 0; lane < lanes_; ++lane)
    room_.place(lane, batch_.place_of(rows_[std::min(next_ + lane, end_ - 1)]));
  room_.make_uneven(batch_.varying());
}

}  // namespace unmix::detection
