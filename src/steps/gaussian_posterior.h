// EP's linear step: the exact Gaussian posterior, with a variance for each element. With the belief
// that x is r2 plus independent noise of variances v2:
//
//   D  = (A diag(v2) A' + noise)^-1                    (1)
//   r1 = r2 + A'D (y - A r2) / diag(A'DA)              (2)
//   v1 = 1 / diag(A'DA) - v2                           (3)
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
