#pragma once

#include <algorithm>

namespace unmix {

/// What a scalar step adds to its input r: (mean - slope r) boost, with error `variance`.
struct Extrinsic {
  Extrinsic(double posterior_variance, double input_variance)
      : slope(std::clamp(posterior_variance / input_variance, 1e-6, 1 - 1e-4)),
        boost(1 / (1 - slope)),
        variance(input_variance * slope * boost) {}

  double slope;
  double boost;
  double variance;
};

}  // namespace unmix
