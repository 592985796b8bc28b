// The fixed part of a K-best search: which children to try.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace unmix::detection {

/// From some sorted paths to those of the next depth.
struct Expansion {
  std::vector<std::size_t> children;  ///< How many of its nearest children each parent tries
  std::size_t candidates = 0;
  std::size_t survivors = 0;
  /// The parents that try several children come first. They score one more, to tell what is left.
  std::size_t probed = 0;
};

struct SearchPlan {
  /// `branches` is the most values that an unknown has.
  SearchPlan(std::size_t paths, std::size_t branches);

  const Expansion& at(std::size_t depth) const {
    return expansions[std::min(depth, expansions.size() - 1)];
  }

  std::size_t paths = 0;
  std::vector<Expansion> expansions;
};

}  // namespace unmix::detection
