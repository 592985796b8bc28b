// Moves that change the number of components, after Hughes and Sudderth (2013). A move refits a few
// components to their own share of the points, and is judged by its part of the ELBO. So a round
// of them costs a few iterations, however many components there are.
#pragma once

#include "variational/mixture_model.h"

namespace unmix::variational {

struct Move {
  std::vector<std::size_t> replaced;
  std::vector<Cloud> clouds;
  double gain = -HUGE_VAL;
};

// Both return the moves that gain, best first, and no two that replace the same component.

/// Merges of two components, and deletions of one that its neighbours make up for.
std::vector<Move> find_removals(const MixtureState& state, const MixtureSetting& setting);

/// Splits of one component: across its longest or its flattest axis, into a core and tails, or by
/// k-means.
std::vector<Move> find_births(const MixtureState& state, const MixtureSetting& setting,
                              std::uint32_t round);

}  // namespace unmix::variational
