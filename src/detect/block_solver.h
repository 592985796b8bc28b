// The steps of one block, from the caller's inputs to the caller's results.
#pragma once

#include "detect/amp.h"
#include "detect/ep.h"

UNMIX_KERNEL_BEGIN

template <class V, class Method>
class BlockSolver {
 public:
  UNMIX_HD BlockSolver(const Job& job, Scratch& scratch)
      : channel_(job, scratch),
        symbols_(job, scratch),
        decisions_(job, symbols_, scratch),
        method_(job, channel_, symbols_, scratch) {}

  /// `previous` is the block solved last, or null.
  UNMIX_HD const Faults<V>& solve(const Place* block, const Place* previous) {
    channel_.load_block(block, previous);
    symbols_.load_block(block, channel_.faults);
    decisions_.clear();
    method_.solve(decisions_);
    decisions_.store(block, channel_.faults);
    return channel_.faults;
  }

 private:
  Channel<V> channel_;
  Symbols<V> symbols_;
  Decisions<V> decisions_;
  Method method_;
};

/// Calls `use` with the `std::type_identity` of the method, for those that pass Gaussian messages.
template <class V, class Use>
auto with_gaussian_method(const Plan& plan, const Use& use) {
  if (plan.method == DetectMethod::kAmp)
    return use(std::type_identity<ApproximateMessagePassing<V>>{});
  if (plan.method == DetectMethod::kEp && plan.all_on_axes)
    return use(std::type_identity<ExpectationPropagation<V>>{});
  return use(std::type_identity<ExpectationPropagation<Complex<V>>>{});
}

UNMIX_KERNEL_END
