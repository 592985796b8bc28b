// Sparse Bayesian learning, for columns that are too much alike for message passing:
//
//   find the support, prior variances and noise of the highest evidence    (1)  steps/relevance.h
//   average the posterior over supports, sampled from there                (2)  support_sampler.h
//
// Step 1 alone is sure of one explanation where the data allow several. Step 2 is what makes its
// error bars hold.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// A function that solves some of the job's problems. Threads may share it.
template <class T>
std::function<void(std::span<const std::size_t>)> make_sbl(const Job<T>& job);

}  // namespace unmix::recovery
