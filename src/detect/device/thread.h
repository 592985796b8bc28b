// The work of one GPU thread: the CPU's kernels, on a lane of one number.
#pragma once

#define UNMIX_PLAIN_LANE
#include "detect/block_solver.h"
#include "detect/device/accelerator.h"

UNMIX_KERNEL_BEGIN

template <class Solver>
UNMIX_HD void run_thread(const Launch& launch, std::size_t thread) {
  Scratch scratch(launch.workspace + thread * launch.workspace_bytes);
  Solver solver(launch.job, scratch);
  const auto* single = std::get_if<DetectionSpans<float>>(&launch.job.out);
  for (std::size_t problem = thread; problem < launch.problems; problem += launch.threads) {
    if (launch.retries && !is_failure_of_precision(static_cast<int>(single->status[problem])))
      continue;
    Place place;
    for (std::ptrdiff_t& offset : place)
      offset = static_cast<std::ptrdiff_t>(problem * launch.record_bytes);
    place[kResult] = static_cast<std::ptrdiff_t>(problem);
    solver.solve(&place, nullptr);
  }
}

/// Calls `use` with the `std::type_identity` of the solver.
template <class Use>
auto with_solver(const Plan& plan, bool in_double, const Use& use) {
  const auto with_lane = [&]<class V>(V) {
    return with_gaussian_method<V>(plan, [&]<class Method>(std::type_identity<Method>) {
      return use(std::type_identity<BlockSolver<V, Method>>{});
    });
  };
  return in_double ? with_lane(Lane<double>(0)) : with_lane(Lane<float>(0));
}

UNMIX_KERNEL_END
