// The prior of sparse regression, and its scalar step. A coefficient is 0, or with the inclusion
// probability p it comes from a slab, which is mostly N(0, t) and has a heavy tail for the effects
// that dwarf the rest. As p nears 1 that is ridge regression. Given each coefficient's cavity,
// w = c + N(0, v), a step does this on a geometric grid of variances:
//
//   weigh each pair (p, t) by the likelihood of the cavities, and average the priors      (1)
//   take each coefficient's posterior moments under that average                         (2)
//   move the grid by MacKay's update of its scale                                        (3)
//
// The grid is anchored at the power p t, and step 1 keeps to that power once there is one. Cavities
// cannot judge it: where columns are many or correlated, they all repeat the same few facts, and
// their variances grow with it.
#pragma once

#include "core/dense.h"

namespace unmix::variational {

/// The moments of step 2.
struct Tilted {
  Eigen::ArrayXd gain;       ///< The mean is this times c
  Eigen::ArrayXd shrinkage;  ///< 1 - gain, with all its digits
  Eigen::ArrayXd variance;
  Eigen::ArrayXd inclusion;
  double log_normaliser = 0;  ///< Of all the coefficients, less the Gaussians' own constants
};

class SpikeAndSlab {
 public:
  /// `half` is 1/2 for real coefficients and 1 for complex ones.
  SpikeAndSlab(double half, std::optional<double> power) : half_(half), power_(power) {}

  /// `squares` are |c|^2. The data could not show a variance below `finest`.
  /// Step 3 is damped to the share `step`.
  Tilted tilt(const Eigen::ArrayXd& squares, const Eigen::ArrayXd& variances, double finest,
              double step);

 private:
  double half_;
  std::optional<double> power_;
};

}  // namespace unmix::variational
