// Where the decoder keeps its numbers, and the order in which it visits them.
#pragma once

#include "code/graph.h"

namespace unmix::code {

/// A layer is a row of the base graph, and a strip is 32 of its Z checks. Where Z is small, several
/// blocks are decoded side by side, each in a slot, and the strips of a layer run on through them.
///
/// Posteriors are [slot][column][bit]. A column is kept rotated as the last layer to change it
/// needed it, so that only reads wrap around, and it is followed by a copy of its first strip, so
/// that they need not. Messages are [slot][edge][check].
struct Schedule {
  static constexpr std::size_t kStrip = 32;
  static constexpr std::size_t kMostSlots = 4;

  struct Step {
    std::size_t column;
    std::size_t shift;
    std::size_t shift_at_rest;  ///< From the column's rotation between iterations
  };

  /// Where its numbers start, for the first column and the first edge.
  struct Strip {
    std::size_t posteriors;
    std::size_t messages;
    bool is_first;  ///< Of its block
  };

  explicit Schedule(const Graph& graph);

  std::size_t padded_z() const { return strips_a_block * kStrip; }
  std::size_t column_stride() const { return padded_z() + kStrip; }
  std::size_t posteriors_a_slot() const { return rotations.size() * column_stride(); }
  std::size_t messages_a_slot() const { return steps.size() * padded_z(); }

  std::size_t z;
  std::size_t strips_a_block;
  std::size_t slots;
  std::vector<std::size_t> degrees;    ///< Of each layer
  std::vector<Step> steps;             ///< The edges, layer by layer
  std::vector<std::size_t> rotations;  ///< Of each column between iterations
  std::vector<std::uint16_t> reads;    ///< [edge][strip]: where its posteriors start
  std::vector<Strip> strips;           ///< Of a layer, through all the slots
};

}  // namespace unmix::code
