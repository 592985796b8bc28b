// The work of one GPU thread: the CPU's kernels, on a lane of one number.
#pragma once

#define UNMIX_PLAIN_LANE
#include "detect/device/accelerator.h"
#include "detect/equaliser.h"
#include "detect/message_passing.h"

UNMIX_KERNEL_BEGIN

template <class Solver>
UNMIX_HD void run_thread(const Launch& launch, std::size_t thread) {
  Scratch scratch(launch.workspace + thread * launch.workspace_bytes);
  Solver solver(launch.job, scratch);
  const auto* single = std::get_if<DetectionSpans<float>>(&launch.job.out);
  const LanePattern lanes{};
  for (std::size_t problem = thread; problem < launch.problems; problem += launch.threads) {
    if (launch.retries && !is_failure_of_precision(single->status[problem])) continue;
    Tile tile{.lanes = &lanes};
    for (std::ptrdiff_t& offset : tile.start)
      offset = static_cast<std::ptrdiff_t>(problem * launch.record_bytes);
    tile.start[kResult] = static_cast<std::ptrdiff_t>(problem);
    solver.solve(tile);
  }
}

/// Calls `use` with the `std::type_identity` of the solver.
template <class Use>
auto with_solver(const Job& job, bool in_double, const Use& use) {
  const auto with_lane = [&]<class V>(V) {
    if (job.effort.solver == Solver::kEqualiser) return use(std::type_identity<Equaliser<V>>{});
    return with_message_passing<V>(job.plan, use);
  };
  return in_double ? with_lane(Lane<double>(0)) : with_lane(Lane<float>(0));
}

UNMIX_KERNEL_END
