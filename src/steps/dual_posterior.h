// EP's linear step: the exact Gaussian posterior, with a variance for each element, solved in the
// dimension of y. With the belief that x is r2 plus independent noise of variances v2:
//
//   D  = (A diag(v2) A' + noise)^-1                    (1)
//   r1 = r2 + A'D (y - A r2) / diag(A'DA)              (2)
//   v1 = 1 / diag(A'DA) - v2                           (3)
#pragma once

#include "core/dense.h"

namespace unmix {

/// A snapshot is a column.
template <class E>
struct DualPosterior {
  /// False if the values are not finite.
  bool solve(const MatrixOf<E>& a, const MatrixOf<E>& y, const MatrixOf<E>& r2, const Vector& v2,
             double noise) {
    whitened.noalias() = a * v2.cwiseSqrt().asDiagonal();
    MatrixOf<E> covariance = lower_gram(whitened, Side::kPlain);
    covariance.diagonal().array() +=
        std::max(noise, 1e-14 * covariance.diagonal().real().maxCoeff());
    std::optional<MatrixOf<E>> factor = inverse_factor(std::move(covariance));  // Eq. 1
    if (!factor) return false;
    whitener = std::move(*factor);

    whitened = a;
    lapack::trmm(static_cast<int>(a.rows()), static_cast<int>(a.cols()), whitener.data(),
                 whitened.data());
    const MatrixOf<E> residual = product<E>(whitener, y - product(a, r2));
    const Eigen::ArrayXd inverse_gain =
        whitened.colwise().squaredNorm().array().max(1e-24).inverse();
    r1 = r2 + inverse_gain.matrix().asDiagonal() * inner(whitened, residual);  // Eq. 2
    v1 = (inverse_gain - v2.array()).max(1e-12 * v2.array() + 1e-30);          // Eq. 3
    weighted_energy = inner(whitener, residual).squaredNorm();
    return true;
  }

  MatrixOf<E> r1;
  Vector v1;
  double weighted_energy = 0;  ///< |D (y - A r2)|^2
  MatrixOf<E> whitener;        ///< Lower-triangular W, with W'W = D
  MatrixOf<E> whitened;        ///< W A
};

}  // namespace unmix
