#include "detect/search_plan.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace unmix::detection {
namespace {

/// A far child of a poor parent seldom survives, so the better the parent, the more it tries.
Expansion expansion_of(std::size_t parents, std::size_t paths, std::size_t branches) {
  const std::size_t candidates = std::min(2 * paths, parents * branches);
  std::vector<std::size_t> children(parents, 1);
  using Offer =
      std::pair<std::size_t, std::size_t>;  // How remote a parent's next child is; the parent
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (std::size_t parent = 0; parent < parents; ++parent) offers.emplace(parent + 1, parent);
  for (std::size_t count = parents; count < candidates; ++count) {
    const std::size_t parent = offers.top().second;
    offers.pop();
    const std::size_t tried = ++children[parent];
    if (tried < branches) offers.emplace((parent + 1) * tried * tried, parent);
  }
  const std::size_t probed = parents - static_cast<std::size_t>(std::ranges::count(children, 1));
  return {std::move(children), candidates, std::min(paths, candidates), probed};
}

}  // namespace

SearchPlan::SearchPlan(std::size_t paths, std::size_t branches) : paths(paths) {
  for (std::size_t parents = 1; expansions.empty() || expansions.back().children.size() < paths;
       parents = expansions.back().survivors) {
    expansions.push_back(expansion_of(parents, paths, branches));
  }
}

}  // namespace unmix::detection
