// Deals the problems of a broadcast batch into blocks of one problem a lane.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "unmix/detect.h"

namespace unmix::detection {

enum Operand : std::uint8_t { kY, kH, kNoise, kNoiseCov, kHError, kPrior, kResult, kOperands };

/// Where one problem lives: a byte offset into each input, and the row of its results.
using Place = std::array<std::ptrdiff_t, kOperands>;

/// The number of last axes that belong to one problem.
inline constexpr std::array<std::size_t, kResult> kOwnAxes = {1, 2, 0, 2, 2, 2};

inline std::array<const ArrayView*, kResult> inputs_of(const DetectProblem& problem) {
  return {&problem.y,         &problem.h,       &problem.noise,
          &problem.noise_cov, &problem.h_error, &problem.prior_llr};
}

/// Consecutive blocks keep the same channel in each lane for as long as it has vectors left, so
/// that a kernel can keep what it derived from that channel.
class Batch {
 public:
  Batch(const DetectProblem& problem, const Shape& shape, std::size_t lanes);

  std::size_t blocks() const { return groups_ * steps_; }
  bool shares_channels() const { return steps_ > 1; }

  /// Fills `places` with whole blocks. Spare lanes repeat another problem of their block.
  void fill(std::size_t first_block, std::span<Place> places) const;

 private:
  class Axes {
   public:
    /// Adds an axis outside those so far, merging the two where the strides allow.
    void prepend(std::size_t extent, const Place& strides);
    std::size_t size() const { return size_; }
    /// Moves `place` between two indices. One past the end stands for the last.
    void move(std::size_t from, std::size_t to, Place& place) const;

   private:
    std::array<std::size_t, Shape::kMaxRank> extents_;
    std::array<Place, Shape::kMaxRank> strides_;
    std::size_t rank_ = 0;
    std::size_t size_ = 1;
  };

  Axes channels_;  ///< Axes along which the channel changes
  Axes vectors_;   ///< Axes along which it does not
  std::size_t lanes_;
  std::size_t lanes_a_channel_ = 1;
  std::size_t groups_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace unmix::detection
