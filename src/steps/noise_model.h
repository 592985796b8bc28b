// White Gaussian noise of unknown variance, as the linear models with an evidence see it.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

namespace unmix {

template <class E>
struct NoiseModel {
  /// A real Gaussian's log-density has a factor of a half that a complex one's lacks.
  static constexpr double kHalf = std::is_same_v<E, double> ? 0.5 : 1;

  /// ln N(y | 0, C), from ln|C| and y'C^-1 y, with the terms of the noise's prior.
  double log_evidence(double log_determinant, double distance, double noise) const {
    return -kHalf * (samples * std::log(std::numbers::pi / kHalf) + log_determinant + distance) -
           shape * std::log(noise) - rate / noise;
  }

  /// The noise variance that is likeliest for this residual energy and number of dimensions.
  double likeliest_noise(double energy, double dimensions) const {
    return std::max((kHalf * energy + rate) / (kHalf * std::max(dimensions, 0.0) + shape + 1e-300),
                    least);
  }

  double samples = 0;
  double shape = 0;  ///< With `rate`, the Gamma prior of the precision
  double rate = 0;
  double least = 1e-12;  ///< A variance below this is lost in rounding
};

}  // namespace unmix
