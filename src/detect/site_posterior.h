// The posterior of x under a Gaussian site for each unknown, as far as it does not depend on y.
#pragma once

#include "detect/faults.h"
#include "model/message.h"
#include "simd/cholesky.h"

UNMIX_KERNEL_BEGIN

/// `kSize` is the number of unknowns, or 0 if that is known only at run time.
template <class E, std::size_t kSize = 0>
class SitePosterior {
  using V = RealOf<E>;

 public:
  UNMIX_HD SitePosterior(std::size_t size, Scratch& scratch)
      : factor_(size, scratch),
        precision_(scratch.take<V>(size)),
        cavity_precision_(scratch.take<V>(size)) {}

  /// Factorises C = (H'H + noise diag(site precisions))^-1, the covariance over the noise variance.
  template <class SitePrecision>
  HWY_INLINE void compute(const Triangle<E, kSize>& gram, V noise_variance,
                          const SitePrecision& site_precision) {
    for (std::size_t i = 0; i < gram.size(); ++i)
      factor_.ridge(i) = site_precision(i) * noise_variance;
    factor_.compute(gram);
    V inflation = 0;
    V total = 0;
    for (std::size_t i = 0; i < gram.size(); ++i) {
      const V c = factor_.inverse_diagonal(i);
      const V precision = precision_[i] = 1 / (c * noise_variance);
      cavity_precision_[i] = max(factor_.share_of_matrix(i), 0) * precision;
      inflation = max(inflation, c * real(gram.at(i, i)));
      total += c;
    }
    inflation_ = select(is_finite(total), inflation, std::numeric_limits<double>::infinity());
  }

  /// Sites that are not flat keep the matrix invertible, as far as double precision goes.
  HWY_INLINE void require_invertible(bool flat_sites, Faults<V>& faults) const {
    faults.require(
        flat_sites || kIsSingle<V> ? inflation_ < kMaxVarianceInflation<V> : is_finite(inflation_),
        Status::kSingular);
  }

  /// x = C x.
  HWY_INLINE void solve(E* x) const {
    factor_.multiply(x);
    factor_.multiply_adjoint(x);
  }

  /// An unknown's posterior divided by its site, from the step between their means. The site's own
  /// mean is left out.
  HWY_INLINE Gaussian<E> cavity(std::size_t i, E step) const {
    return {step * precision_[i], cavity_precision_[i]};
  }

  UNMIX_HD const InverseFactor<E, kSize>& factor() const { return factor_; }

 private:
  InverseFactor<E, kSize> factor_;
  V* precision_;
  V* cavity_precision_;
  V inflation_;  ///< The largest C_ii (H'H)_ii
};

UNMIX_KERNEL_END
