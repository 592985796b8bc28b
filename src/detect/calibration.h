// Makes EP's last cavities as confident as they deserve to be.
//
// EP gains precision over LMMSE by cancelling the other streams as if it knew them, and stays sure
// of itself when it has them wrong. A network with one hidden layer reads the signs of that, and
// says how much of the gain to give back. An unknown that gained nothing is left as it is.
#pragma once

#include <algorithm>
#include <cmath>

#include "detect/linear_step.h"

UNMIX_KERNEL_BEGIN

template <class E>
class Calibration {
  using V = RealOf<E>;
  using T = typename V::Scalar;
  static constexpr std::size_t kFeatures = 11;
  static constexpr std::size_t kRow = kFeatures + 2;

 public:
  UNMIX_HD Calibration(const Job& job, const Symbols<V>& symbols, Scratch& scratch)
      : symbols_(symbols),
        size_(symbols.template unknowns<E>()),
        antennas_(job.complex_samples()),
        first_precision_(scratch.take<V>(size_)),
        gains_(scratch.take<Gain>(size_)) {
    const double streams = static_cast<double>(job.is_real ? size_ : size_ * kParts<E>) / 2;
    std::size_t bits = 0;
    for (std::size_t i = 0; i < size_; ++i) bits += alphabet(i).bit_position.size();
    features_[0] = std::log(std::min(streams, 64.0)) / 2;
    features_[1] = std::clamp(std::log(streams / antennas_), -1.5, 2.0);
    features_[2] = static_cast<double>(bits) / streams / 6;
    features_[3] = kIsComplex<E> ? 1 : 0;
    features_[10] = 1;
  }

  /// Notes the first iteration, which is LMMSE.
  UNMIX_HD void start(const Site<E>* sites, const Gaussian<E>* cavities) {
    V left_by_priors = 0;
    V separation = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      first_precision_[i] = cavities[i].precision;
      left_by_priors +=
          symbols_.has_priors()
              ? 1 / (sites[i].precision * symbols_.template uniform_moments<E>(i).variance)
              : V(1);
      separation = mul_add(cavities[i].precision, alphabet(i).min_squared_distance, separation);
    }
    features_[4] = left_by_priors / size_;
    features_[7] = clamp(log(separation / size_), -6, 4) * (1.0 / 3);
  }

  UNMIX_HD void finish(V misfit, const Moments<E>* posteriors, Gaussian<E>* cavities) {
    static constexpr T kWeights[] = {
#include "detect/calibration_weights.inc"
    };
    examine(misfit, posteriors, cavities);
    Gain discount{0, 0};
    // Several units at a time, since each is one long chain of sums.
    constexpr std::size_t kAtOnce = 6;
    static_assert(std::size(kWeights) % (kAtOnce * kRow) == 0);
    for (const T* units = kWeights; units != std::end(kWeights); units += kAtOnce * kRow) {
      V sums[kAtOnce];
      UNMIX_FOR(u, 0, kAtOnce) sums[u] = 0;
      UNMIX_FOR(j, 0, kFeatures)
        UNMIX_FOR(u, 0, kAtOnce) sums[u] = mul_add(features_[j], units[u * kRow + j], sums[u]);
      UNMIX_FOR(u, 0, kAtOnce) {
        const T* const outputs = units + u * kRow + kFeatures;
        discount.logarithm = mul_add(max(sums[u], 0), outputs[0], discount.logarithm);
        discount.share = mul_add(max(sums[u], 0), outputs[1], discount.share);
      }
    }
    for (std::size_t i = 0; i < size_; ++i) {
      const V given_back =
          mul_add(gains_[i].logarithm, discount.logarithm, gains_[i].share * discount.share);
      cavities[i] = widened(cavities[i], weight_of(min(-given_back, 1), -14));
    }
  }

 private:
  /// Two measures of the last precision over the first: its logarithm, and 1 - first / last.
  struct Gain {
    V logarithm;
    V share;
  };

  UNMIX_HD const Alphabet<T>& alphabet(std::size_t i) const {
    return symbols_.template alphabet<E>(i);
  }

  UNMIX_HD void examine(V misfit, const Moments<E>* posteriors, const Gaussian<E>* cavities) {
    V normalised_variance = 0;
    V log_gain = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const V precision = cavities[i].precision;
      normalised_variance = mul_add(posteriors[i].variance, precision, normalised_variance);
      const V ratio = select(precision > first_precision_[i], first_precision_[i] / precision, 1);
      gains_[i] = {log_ratio(V(1), max(ratio, 1e-30)), 1 - ratio};
      log_gain += gains_[i].logarithm;
    }
    const V log_misfit = log(misfit / antennas_);
    features_[5] = sqrt(min(normalised_variance / size_, 4));
    features_[6] = sqrt(max(log_gain / size_, 0));
    features_[8] = clamp(log_misfit, -6, 8) * (1.0 / 3);
    features_[9] = clamp(log_misfit * std::sqrt(antennas_), -4, 8) * (1.0 / 3);
  }

  const Symbols<V>& symbols_;
  std::size_t size_;
  double antennas_;
  V features_[kFeatures];  ///< Each scaled to about 1, and held to the range of the fit
  V* first_precision_;
  Gain* gains_;
};

UNMIX_KERNEL_END
