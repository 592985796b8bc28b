#include "detect/search_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace unmix::detection {
namespace {

using Network = decltype(Expansion::comparisons);

/// Batcher's odd-even merge sort.
Network sorting_network(std::size_t size) {
  Network network;
  for (std::size_t run = 1; run < size; run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t i = 0; i + gap < size; ++i) {
        const bool starts_pair = (i / gap % 2 == 0) == (gap == run);
        if (starts_pair && i / (2 * run) == (i + gap) / (2 * run)) network.emplace_back(i, i + gap);
      }
    }
  }
  return network;
}

Network selecting_network(std::size_t size, std::size_t kept) {
  const Network whole = sorting_network(size);
  std::vector<bool> matters(size);
  std::fill_n(matters.begin(), kept, true);
  Network network;
  for (auto pair = whole.rbegin(); pair != whole.rend(); ++pair) {
    if (!matters[pair->first] && !matters[pair->second]) continue;
    matters[pair->first] = matters[pair->second] = true;
    network.push_back(*pair);
  }
  std::ranges::reverse(network);
  return network;
}

/// A far child of a poor parent seldom survives, so the better the parent, the more it tries.
Expansion expansion_of(std::size_t parents, std::size_t paths, std::size_t levels) {
  Expansion expansion{
      std::vector<std::size_t>(parents, 1), std::min(2 * paths, parents * levels), 0, {}};
  for (std::size_t count = parents; count < expansion.candidates; ++count) {
    const auto remoteness = [&](std::size_t parent) {
      const std::size_t tried = expansion.children[parent];
      return tried == levels ? HUGE_VAL : (static_cast<double>(parent) + 1) * std::pow(tried, 2);
    };
    std::size_t best = 0;
    for (std::size_t parent = 1; parent < parents; ++parent)
      best = remoteness(parent) < remoteness(best) ? parent : best;
    ++expansion.children[best];
  }
  expansion.survivors = std::min(paths, expansion.candidates);
  expansion.comparisons = selecting_network(expansion.candidates, expansion.survivors);
  return expansion;
}

}  // namespace

SearchPlan::SearchPlan(std::size_t paths, std::size_t levels) : paths(paths) {
  for (std::size_t parents = 1; expansions.empty() || expansions.back().children.size() < paths;
       parents = expansions.back().survivors) {
    expansions.push_back(expansion_of(parents, paths, levels));
  }
}

}  // namespace unmix::detection
