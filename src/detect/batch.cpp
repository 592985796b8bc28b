#include "detect/batch.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/broadcast.h"
#include "core/parallel.h"

namespace unmix::detection {
namespace {

void advance(Place& place, const Place& strides, std::size_t count) {
  for (std::size_t operand = 0; operand < kOperands; ++operand)
    place[operand] += static_cast<std::ptrdiff_t>(count) * strides[operand];
}

}  // namespace

void Batch::Axes::prepend(std::size_t extent, const Place& strides) {
  size_ *= extent;
  varying_ |= nonzero(strides);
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

inline Place Batch::Axes::place_of(std::size_t index) const {
  index = std::min(index, size_ - 1);
  Place place{};
  for (std::size_t axis = 0; axis + 1 < rank_; index /= extents_[axis++])
    advance(place, strides_[axis], index % extents_[axis]);
  advance(place, strides_[rank_ - 1], index);
  return place;
}

inline std::size_t Batch::Axes::left_in_row(std::size_t index) const {
  return extents_[0] - (rank_ == 1 ? index : index % extents_[0]);
}

Batch::Batch(const DetectProblem& problem, const Shape& shape, std::size_t lanes) : lanes_(lanes) {
  const auto inputs = inputs_of(problem);
  for (std::size_t position = 1; position <= shape.rank(); ++position) {
    const auto extent = static_cast<std::size_t>(shape.from_end(position));
    if (extent == 1) continue;
    Place strides;
    for (std::size_t operand = 0; operand < inputs.size(); ++operand) {
      strides[operand] = broadcast_stride(*inputs[operand], position + kOwnAxes[operand]);
    }
    strides[kResult] = static_cast<std::ptrdiff_t>(all_.size());
    all_.prepend(extent, strides);
    ((nonzero(strides) & kChannelOperands) != 0 ? channels_ : vectors_).prepend(extent, strides);
  }
  for (Axes* axes : {&channels_, &vectors_, &all_}) {
    if (axes->size() == 1) axes->prepend(1, {});
  }
  share_out_lanes();
  lay_out_usual_lanes();
}

/// Giving a channel more lanes repeats its set-up, but fills lanes that would be idle.
void Batch::share_out_lanes() {
  constexpr std::size_t kSetUpInSteps = 2;
  std::size_t lowest_cost = std::numeric_limits<std::size_t>::max();
  for (std::size_t share = 1; share <= lanes_; share *= 2) {
    const std::size_t groups = divide_up(channels_.size(), lanes_ / share);
    const std::size_t steps = divide_up(vectors_.size(), share);
    if (const std::size_t cost = groups * (steps + kSetUpInSteps); cost <= lowest_cost) {
      lowest_cost = cost;
      lanes_a_channel_ = share;
      groups_ = groups;
      steps_ = steps;
    }
  }
  channels_a_block_ = lanes_ / lanes_a_channel_;
}

void Batch::lay_out_usual_lanes() {
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    const std::ptrdiff_t channel = channels_.inner_strides()[operand];
    const std::ptrdiff_t vector = vectors_.inner_strides()[operand];
    std::ptrdiff_t* const offsets = usual_.offsets[operand];
    const auto share = static_cast<std::ptrdiff_t>(lanes_a_channel_);
    const auto count = static_cast<std::ptrdiff_t>(channels_a_block_);
    for (std::ptrdiff_t c = 0; c < count; ++c) {
      for (std::ptrdiff_t v = 0; v < share; ++v) offsets[c * share + v] = c * channel + v * vector;
    }
    const bool even = share == 1 || count == 1 || channel == share * vector;
    usual_.spacing[operand] = even ? offsets[1] : LaneLayout::kUneven;
    stride_[operand] = shares_channels() ? share * vector : count * channel;
  }
}

void Batch::deal(std::size_t first, std::size_t most_steps, Tile& tile, LanePattern& room) const {
  const std::size_t channel = first / steps_ * channels_a_block_;
  const std::size_t vector = first % steps_ * lanes_a_channel_;
  const std::size_t channels_left = channels_.left_in_row(channel);
  const std::size_t vectors_left = vectors_.left_in_row(vector);
  const std::size_t in_line = shares_channels()
                                  ? vectors_left >> std::countr_zero(lanes_a_channel_)
                                  : channels_left >> std::countr_zero(channels_a_block_);
  tile.steps = std::clamp<std::size_t>(in_line, 1, most_steps);
  tile.stride = stride_;
  tile.moving = (shares_channels() ? vectors_ : channels_).varying();
  tile.changed = tile.lanes == nullptr ? kAllOperands : (vector > 0 ? vectors_ : all_).varying();
  const bool ends_group =
      shares_channels() && vector + tile.steps * lanes_a_channel_ >= vectors_.size();
  tile.ahead =
      ends_group ? static_cast<std::ptrdiff_t>(channels_a_block_) * channels_.inner_strides()[kY] -
                       static_cast<std::ptrdiff_t>(vector) * vectors_.inner_strides()[kY]
                 : static_cast<std::ptrdiff_t>(tile.steps) * stride_[kY];
  if (channels_left >= channels_a_block_ && vectors_left >= lanes_a_channel_) {
    tile.lanes = &usual_;
    tile.start = channels_.place_of(channel);
    advance(tile.start, vectors_.place_of(vector), 1);
    return;
  }
  tile.lanes = &room;
  tile.start = {};
  for (std::size_t lane = 0; lane < lanes_; ++lane) {
    Place place = channels_.place_of(channel + lane / lanes_a_channel_);
    advance(place, vectors_.place_of(vector + lane % lanes_a_channel_), 1);
    room.place(lane, place);
  }
  room.make_uneven(varying());
}

Place Batch::place_of(std::size_t row) const { return all_.place_of(row); }

}  // namespace unmix::detection
