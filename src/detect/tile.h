// The unit of a kernel's work: a problem in each lane, for some steps.
#pragma once

#include <array>
#include <cstddef>

#include "core/isa.h"
#include "core/lane_layout.h"
#include "unmix/detect.h"

namespace unmix::detection {

enum Operand : std::uint8_t {
  kY,
  kH,
  kNoise,
  kNoiseDiag,
  kNoiseCov,
  kHError,
  kPrior,
  kResult,
  kOperands
};

/// Where one problem lives: a byte offset into each input, and the row of its results.
using Place = std::array<std::ptrdiff_t, kOperands>;

/// The number of last axes that belong to one problem.
inline constexpr std::array<std::size_t, kResult> kOwnAxes = {1, 2, 0, 1, 2, 2, 2};

inline std::array<const ArrayView*, kResult> inputs_of(const DetectProblem& problem) {
  return {&problem.y,         &problem.h,       &problem.noise,    &problem.noise_diag,
          &problem.noise_cov, &problem.h_error, &problem.prior_llr};
}

/// A set of operands, with a bit for each.
using Operands = unsigned;

template <class... List>
constexpr Operands set_of(List... operands) {
  return ((1U << operands) | ...);
}

constexpr Operands nonzero(const Place& place) {
  Operands set = 0;
  for (std::size_t operand = 0; operand < kOperands; ++operand)
    set |= place[operand] != 0 ? set_of(operand) : 0;
  return set;
}

inline constexpr Operands kAllOperands = ~0U;
/// What a whitened channel is made from.
inline constexpr Operands kChannelOperands = set_of(kH, kNoiseDiag, kNoiseCov, kHError);

/// Where each lane's problem lies, from the start of its tile.
struct LanePattern {
  static constexpr std::size_t kMostLanes = vector_bytes(Isa::kAvx512) / sizeof(float);

  void place(std::size_t lane, const Place& place) {
    for (std::size_t operand = 0; operand < kOperands; ++operand)
      offsets[operand][lane] = place[operand];
  }

  /// For lanes placed one by one. Operands that never vary are at offset 0 in all.
  void make_uneven(Operands varying) {
    for (std::size_t operand = 0; operand < kOperands; ++operand)
      spacing[operand] = (varying & set_of(operand)) != 0 ? LaneLayout::kUneven : 0;
  }

  std::ptrdiff_t offsets[kOperands][kMostLanes];
  Place spacing;  ///< As in `LaneLayout`
};

struct Tile {
  constexpr LaneLayout layout(Operand operand) const {
    return {lanes->offsets[operand], lanes->spacing[operand], start[operand], stride[operand],
            steps};
  }

  constexpr LaneLayout layout(Operand operand, std::size_t step) const {
    return {lanes->offsets[operand], lanes->spacing[operand],
            start[operand] + static_cast<std::ptrdiff_t>(step) * stride[operand]};
  }

  /// The operands that may differ from those of the step, or tile, before.
  constexpr Operands new_at(std::size_t step) const { return step == 0 ? changed : moving; }

  /// Whether this tile opens a pass, with the lanes' operands evenly spaced, as in most that
  /// follow.
  constexpr bool is_first_and_even(Operand operand) const {
    return changed == kAllOperands && lanes->spacing[operand] != LaneLayout::kUneven;
  }

  const LanePattern* lanes = nullptr;
  Place start{};
  Place stride{};
  std::size_t steps = 1;
  Operands changed = kAllOperands;
  Operands moving = 0;
  std::ptrdiff_t ahead = 0;  ///< From the samples of this tile to those of the next, as a rule
};

}  // namespace unmix::detection
