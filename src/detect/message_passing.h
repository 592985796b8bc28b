// The choice among the solvers that iterate on Gaussian messages, for the CPU and the GPU.
#pragma once

#include "detect/amp.h"
#include "detect/block_solver.h"
#include "detect/ep.h"

UNMIX_KERNEL_BEGIN

/// Calls `use` with the `std::type_identity` of the solver.
template <class V, class Use>
auto with_message_passing(const Plan& plan, const Use& use) {
  if (plan.method == DetectMethod::kAmp)
    return use(std::type_identity<BlockSolver<V, ApproximateMessagePassing<V>>>{});
  if (plan.method == DetectMethod::kEp && plan.all_on_axes)
    return use(std::type_identity<BlockSolver<V, ExpectationPropagation<V>>>{});
  return use(std::type_identity<BlockSolver<V, ExpectationPropagation<Complex<V>>>>{});
}

UNMIX_KERNEL_END
