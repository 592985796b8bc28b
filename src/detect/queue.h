// The problems of one pass, and those that it leaves for another.
#pragma once

#include "detect/batch.h"

namespace unmix::detection {

/// Problems, by the rows of their results, in memory with room for every lane of the task.
struct Rows {
  void add(std::size_t row) {
    if (count == 0 || rows[count - 1] != row) rows[count++] = row;  // Spare lanes repeat a row
  }

  std::size_t* rows;
  std::size_t count = 0;
};

/// What a pass did not settle.
struct Leftovers {
  Rows doubtful;   ///< They deserve the next pass
  Rows imprecise;  ///< Single precision cannot do them justice
  bool failed = false;
};

class Queue {
 public:
  /// A run of the batch's blocks.
  Queue(const Batch& batch, std::size_t first_block, std::size_t blocks)
      : batch_(batch), next_(first_block), end_(first_block + blocks) {}

  /// Problems regrouped into full blocks. A row is read before its place in the list is written
  /// again, so the pass may leave its own in the same memory.
  Queue(const Batch& batch, const Rows& listed, std::size_t lanes)
      : batch_(batch), rows_(listed.rows), lanes_(lanes), next_(0), end_(listed.count) {}

  /// The next tile, valid until the next call, or null.
  const Tile* next(std::size_t most_steps);

 private:
  void regroup();

  const Batch& batch_;
  const std::size_t* rows_ = nullptr;
  std::size_t lanes_ = 0;
  std::size_t next_;
  std::size_t end_;
  Tile tile_;
  LanePattern room_;
};

}  // namespace unmix::detection
