// The policy of detection: which solvers run, in what order, and for which problems.
#include <algorithm>
#include <cmath>
#include <utility>

#include "detect/plan.h"

namespace unmix::detection {
namespace {

/// For constellations that are not on a grid. ML takes under 10 us a vector at this size.
constexpr std::size_t kMostBitsExact = 12;
/// It takes about 0.4 ms a vector at this size.
constexpr std::size_t kMostBitsAsLastResort = 20;
/// Up to here 32 paths see so much of the tree that 64, and EP for the rest, add only about 0.001
/// bit of information a bit. They do more with priors, or with a channel that is in doubt.
constexpr std::size_t kMostBitsOfSmallTree = 16;
/// The deeper the tree, the less of it a narrow search sees, and the nearer EP is to exact.
constexpr std::size_t kMostStreamsSearchedFirst = 24;

Efforts search_efforts(const Plan& plan, std::size_t antennas, std::size_t streams, bool has_priors,
                       bool has_h_error) {
  const auto search = [&](std::size_t width) {
    return &*std::ranges::lower_bound(plan.searches, std::min(width, plan.searches.back().paths),
                                      {}, &SearchPlan::paths);
  };
  const bool is_easy = antennas >= 2 * streams || (antennas >= streams && plan.branches <= 4);
  // An extrinsic LLR needs paths that its own prior disfavours.
  const SearchPlan* last = search(is_easy && !has_priors ? 8 : 16);
  Efforts list;
  Effort* next = list.data();
  if (streams > kMostStreamsSearchedFirst) {
    *next++ = {Solver::kHybrid, nullptr, true, PassOn::kUnsettled};
    last = nullptr;
  } else {
    // A tall channel is often nearly orthogonal, and EP is then enough.
    if (antennas >= 3 * streams) *next++ = {Solver::kHybrid, last, false, PassOn::kCorrelated};
    *next++ = {Solver::kHybrid, last, false, PassOn::kInDoubt};
  }
  // The widest searches are dear. With an antenna for each stream, EP stands in well for what is
  // pruned, and they are kept for where y singles out a candidate that was likely missed.
  const Doubt missed = antennas >= streams ? Doubt{-2, 0} : Doubt{.most_log_rivals = 2};
  const bool is_small = plan.bits_per_vector(streams) <= kMostBitsOfSmallTree &&
                        plan.all_on_grids && antennas >= streams && !has_priors && !has_h_error;
  for (const auto& [wider, iterates] :
       {std::pair(search(is_small ? 32 : 64), !is_small), std::pair(search(256), true)}) {
    if (wider != last) *next++ = {Solver::kHybrid, wider, iterates, PassOn::kInDoubt, missed};
    last = wider;
  }
  if (plan.bits_per_vector(streams) <= kMostBitsAsLastResort && !plan.effort)
    *next++ = {Solver::kMl};
  (next - 1)->pass_on = PassOn::kNone;
  return list;
}

}  // namespace

Efforts Plan::efforts(std::size_t antennas, std::size_t streams, bool has_priors,
                      bool has_h_error) const {
  if (method == DetectMethod::kZf) return {{{Solver::kEqualiser}}};
  if (method == DetectMethod::kLmmse)
    return {{{all_centred && !has_priors ? Solver::kEqualiser : Solver::kMessagePassing}}};
  if (method == DetectMethod::kMl) return {{{Solver::kMl}}};
  if (method == DetectMethod::kKbest) return {{{Solver::kHybrid, searches.data(), true}}};
  if (method != DetectMethod::kAuto) return {{{Solver::kMessagePassing}}};

  if (streams == 1) return {{{Solver::kEqualiser}}};
  if (streams == 2 && all_gray_qam && !has_priors) {
    // A point of the window costs about a quarter as much as a path.
    if (effort)
      return {{{.solver = Solver::kStreamPair,
                .window = static_cast<std::size_t>(2 * std::sqrt(*effort))}}};
    // A block takes as long as its widest window, so the few wide ones are gathered together.
    return {{{.solver = Solver::kStreamPair, .pass_on = PassOn::kWide, .window = 7},
             {.solver = Solver::kStreamPair, .window = branches}}};
  }
  if (!all_on_grids && bits_per_vector(streams) <= kMostBitsExact && !effort)
    return {{{Solver::kMl}}};
  return search_efforts(*this, antennas, streams, has_priors, has_h_error);
}

}  // namespace unmix::detection
