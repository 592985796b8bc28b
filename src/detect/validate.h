#pragma once

#include "detect/plan.h"

namespace unmix::detection {

/// Refuses a wrong call, and otherwise gives the shape of its results.
DetectionShape validate(const Plan& plan, const DetectProblem& problem);

/// The bits sent in one vector.
std::size_t bits_per_vector(const Plan& plan, std::size_t streams);

}  // namespace unmix::detection
