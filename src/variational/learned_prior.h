// The M step for a mixture's prior. With L the precision of a component and mu its mean, and
// averages over the components' posteriors, the ELBO is highest at
//
//   m = (avg L)^-1 avg L mu                                   (1)
//   1 / beta = avg (mu - m)' L (mu - m) / D                   (2)
//   Psi_jj = nu / avg L_jj                                    (3)
//   jensen_gap(nu) = sum_j ln avg L_jj - avg ln |L|           (4)
//
// Psi is diagonal, since a full one fits so many numbers that any partition looks good.
#pragma once

#include "variational/conjugate.h"

namespace unmix::variational {

/// The parts of the prior that the caller has fixed, in the units of the points.
struct HeldPrior {
  std::optional<Vector> mean;
  std::optional<double> mean_precision;
  std::optional<double> degrees;
  std::shared_ptr<const Wishart> wishart;  ///< If set, `degrees` is too
};

/// A rough prior for components like these clouds, from which to start learning.
NormalWishart first_prior(const std::vector<Cloud>& clouds, const HeldPrior& held,
                          CovarianceType type);

NormalWishart learned_prior(const std::vector<NormalWishart>& posteriors, const HeldPrior& held,
                            CovarianceType type);

}  // namespace unmix::variational
