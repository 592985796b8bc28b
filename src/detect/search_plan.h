// The fixed part of a K-best search: which children to try, and how to sort them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace unmix::detection {

/// From some sorted paths to those of the next depth.
struct Expansion {
  std::vector<std::size_t> children;  ///< How many of its nearest children each parent tries
  std::size_t candidates = 0;
  std::size_t survivors = 0;
  /// A sorting network, less the comparisons that only order the losers.
  std::vector<std::pair<std::uint16_t, std::uint16_t>> comparisons;
};

struct SearchPlan {
  SearchPlan() = default;
  /// `levels` is the most levels that an axis has.
  SearchPlan(std::size_t paths, std::size_t levels);

  const Expansion& at(std::size_t depth) const {
    return expansions[std::min(depth, expansions.size() - 1)];
  }

  std::size_t paths = 0;
  std::vector<Expansion> expansions;
};

}  // namespace unmix::detection
