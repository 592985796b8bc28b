// A regression problem, centred, weighted and scaled so that y and each column have unit variance.
#pragma once

#include <numbers>

#include "core/dense.h"
#include "unmix/regress.h"

namespace unmix::variational {

template <class E>
struct Design {
  /// A real Gaussian's log-density has a factor of a half that a complex one's lacks.
  static constexpr double kHalf = std::is_same_v<E, double> ? 0.5 : 1;

  /// ln N(y | 0, C), from ln|C| and y'C^-1 y, with the terms of the noise's prior.
  double log_evidence(double log_determinant, double distance, double noise) const {
    return -kHalf * (samples * std::log(std::numbers::pi / kHalf) + log_determinant + distance) -
           noise_prior.shape * std::log(noise) - noise_prior.rate / noise;
  }

  /// The noise variance that is likeliest for this residual energy and number of dimensions.
  double likeliest_noise(double energy, double dimensions) const {
    return std::max((kHalf * energy + noise_prior.rate) /
                        (kHalf * std::max(dimensions, 0.0) + noise_prior.shape + 1e-300),
                    1e-12);
  }

  MatrixOf<E> x;
  VectorOf<E> y;
  double samples;  ///< The total weight, less 1 for an intercept
  GammaPrior noise_prior;
};

/// A Gaussian posterior over some of the columns.
template <class E>
struct Coefficients {
  std::vector<Index> kept = {};
  VectorOf<E> mean = {};
  MatrixOf<E> covariance = {};
  Vector precisions = {};
  double noise = 0;
};

}  // namespace unmix::variational
