// Deals the problems of a broadcast batch into blocks of one problem a lane.
#pragma once

#include "detect/tile.h"

namespace unmix::detection {

/// Consecutive blocks keep the same channel in each lane for as long as it has vectors left, so
/// that a kernel can keep what it derived from that channel.
class Batch {
 public:
  Batch(const DetectProblem& problem, const Shape& shape, std::size_t lanes);

  std::size_t blocks() const { return groups_ * steps_; }
  bool shares_channels() const { return steps_ > 1; }

  /// Sets `tile`, which held the blocks before if it holds any, to at most `most_steps` blocks from
  /// `first` on. Spare lanes repeat another problem of their block. Where the lanes are not laid
  /// out as in most blocks, the tile points to `room`.
  void deal(std::size_t first, std::size_t most_steps, Tile& tile, LanePattern& room) const;

  /// The problem whose results have this row.
  Place place_of(std::size_t row) const;
  /// The operands that are not the same for all problems.
  Operands varying() const { return all_.varying(); }

 private:
  class Axes {
   public:
    /// Adds an axis outside those so far, merging the two where the strides allow.
    void prepend(std::size_t extent, const Place& strides);
    std::size_t size() const { return size_; }
    Operands varying() const { return varying_; }
    const Place& inner_strides() const { return strides_[0]; }
    /// An index past the end stands for the last.
    Place place_of(std::size_t index) const;
    /// How many indices, from this one on, differ along the innermost axis alone.
    std::size_t left_in_row(std::size_t index) const;

   private:
    std::array<std::size_t, Shape::kMaxRank> extents_;
    std::array<Place, Shape::kMaxRank> strides_;
    std::size_t rank_ = 0;
    std::size_t size_ = 1;
    Operands varying_ = 0;
  };

  void share_out_lanes();
  void lay_out_usual_lanes();

  Axes channels_;  ///< Axes along which the channel changes
  Axes vectors_;   ///< Axes along which it does not
  Axes all_;
  std::size_t lanes_;
  std::size_t lanes_a_channel_ = 1;
  std::size_t channels_a_block_ = 1;
  std::size_t groups_ = 0;
  std::size_t steps_ = 0;
  LanePattern usual_;
  Place stride_;  ///< From a block to the next, within a row
};

}  // namespace unmix::detection
