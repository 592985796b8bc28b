#include "detect/batch.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/broadcast.h"
#include "core/parallel.h"

namespace unmix::detection {

void Batch::Axes::prepend(std::size_t extent, const Place& strides) {
  size_ *= extent;
  bool merges = rank_ > 0;
  for (std::size_t operand = 0; merges && operand < kOperands; ++operand) {
    const auto inner_extent = static_cast<std::ptrdiff_t>(extents_[rank_ - 1]);
    merges = strides[operand] == strides_[rank_ - 1][operand] * inner_extent;
  }
  if (merges) {
    extents_[rank_ - 1] *= extent;
  } else {
    extents_[rank_] = extent;
    strides_[rank_++] = strides;
  }
}

inline void Batch::Axes::move(std::size_t from, std::size_t to, Place& place) const {
  from = std::min(from, size_ - 1);
  to = std::min(to, size_ - 1);
  if (to == from) return;
  if (to == from + 1 && (rank_ == 1 || to % extents_[0] != 0)) {
    for (std::size_t operand = 0; operand < kOperands; ++operand) {
      place[operand] += strides_[0][operand];
    }
    return;
  }
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    const auto distance = static_cast<std::ptrdiff_t>(to % extents_[axis] - from % extents_[axis]);
    for (std::size_t operand = 0; operand < kOperands; ++operand) {
      place[operand] += distance * strides_[axis][operand];
    }
    from /= extents_[axis];
    to /= extents_[axis];
  }
}

Batch::Batch(const DetectProblem& problem, const Shape& shape, std::size_t lanes) : lanes_(lanes) {
  const auto inputs = inputs_of(problem);
  std::ptrdiff_t result_stride = 1;
  for (std::size_t position = 1; position <= shape.rank(); ++position) {
    const std::ptrdiff_t extent = shape.from_end(position);
    if (extent == 1) continue;
    Place strides;
    for (std::size_t operand = 0; operand < inputs.size(); ++operand) {
      strides[operand] = broadcast_stride(*inputs[operand], position + kOwnAxes[operand]);
    }
    strides[kResult] = result_stride;
    result_stride *= extent;
    const bool changes = strides[kH] != 0 || strides[kNoiseCov] != 0 || strides[kHError] != 0;
    (changes ? channels_ : vectors_).prepend(static_cast<std::size_t>(extent), strides);
  }

  // Giving a channel more lanes repeats its set-up, but fills lanes that would be idle.
  constexpr std::size_t kSetUpInSteps = 2;
  std::size_t lowest_cost = std::numeric_limits<std::size_t>::max();
  for (std::size_t share = 1; share <= lanes; share *= 2) {
    const std::size_t groups = divide_up(channels_.size(), lanes / share);
    const std::size_t steps = divide_up(vectors_.size(), share);
    if (const std::size_t cost = groups * (steps + kSetUpInSteps); cost <= lowest_cost) {
      lowest_cost = cost;
      lanes_a_channel_ = share;
      groups_ = groups;
      steps_ = steps;
    }
  }
}

void Batch::fill(std::size_t first_block, std::span<Place> places) const {
  const std::size_t channels_a_block = lanes_ / lanes_a_channel_;
  Place current{};
  std::size_t channel = 0;
  std::size_t vector = 0;
  auto place = places.begin();
  for (std::size_t block = first_block; place != places.end(); ++block) {
    const std::size_t first_channel = block / steps_ * channels_a_block;
    const std::size_t first_vector = block % steps_ * lanes_a_channel_;
    for (std::size_t c = first_channel; c < first_channel + channels_a_block; ++c) {
      channels_.move(std::exchange(channel, c), c, current);
      for (std::size_t v = first_vector; v < first_vector + lanes_a_channel_; ++v) {
        vectors_.move(std::exchange(vector, v), v, current);
        *place++ = current;
      }
    }
  }
}

}  // namespace unmix::detection
