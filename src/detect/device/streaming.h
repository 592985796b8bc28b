#pragma once

#include "detect/job.h"

namespace unmix::detection {

/// Solves a checked call on the GPU, a chunk of the batch at a time.
template <class T>
void solve_on_device(const Job& job, const DetectProblem& problem, const Shape& batch,
                     const Execution& execution);

}  // namespace unmix::detection
