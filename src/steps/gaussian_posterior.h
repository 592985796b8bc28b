// The linear step of dual_posterior.h, for a solver that holds its vectors as reals.
#pragma once

#include <memory>

#include "core/dense.h"

namespace unmix {

/// Vectors hold one snapshot after another, with complex parts interleaved. Variances are those of
/// a part, one for each element.
struct Cavities {
  Vector r1;
  Vector v1;
  double weighted_energy;  ///< |D (y - A r2)|^2
  double weight;           ///< tr D, over all parts and snapshots
};

class GaussianPosterior {
 public:
  virtual ~GaussianPosterior() = default;
  /// Unset if the values are not finite.
  virtual std::optional<Cavities> cavities(const Vector& y, const Vector& r2, const Vector& v2,
                                           double noise) = 0;
};

/// For the real matrix of an operator on vectors of `parts` reals an element.
std::unique_ptr<GaussianPosterior> make_gaussian_posterior(const Matrix& a, std::size_t parts);

}  // namespace unmix
