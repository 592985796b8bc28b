#pragma once

#include "detect/plan.h"

namespace unmix::detection {

/// Refuses a wrong call, and otherwise gives the shape of its results.
DetectionShape validate(const Plan& plan, const DetectProblem& problem);

}  // namespace unmix::detection
