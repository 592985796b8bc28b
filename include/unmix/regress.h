#pragma once

#include <complex>
#include <cstddef>
#include <optional>
#include <vector>

#include "unmix/array.h"
#include "unmix/ascent.h"

namespace unmix {

/// On a precision, for columns and a target of unit variance.
struct GammaPrior {
  double shape = 1e-6;
  double rate = 1e-6;
};

struct RegressOptions {
  /// Learn the probability that a column matters, and leave out those that explain next to nothing.
  /// Otherwise ridge regression, in which all do.
  bool sparse = true;
  bool intercept = true;
  /// Any rate would be a floor under the noise.
  GammaPrior noise_prior = {.rate = 0};
  GammaPrior coefficient_prior = {};  ///< For ridge regression
  /// Optional starts, in the data's units, for ridge regression.
  std::optional<double> noise_precision = std::nullopt;
  std::optional<double> coefficient_precision = std::nullopt;
  /// If sparse, `tol` is how far the fit may still move, in nats for each degree of freedom.
  AscentOptions ascent = {};
};

/// Values are real if the data are. The ELBO is the log evidence, with the priors' terms. If
/// sparse, it is expectation propagation's estimate of that, and need not rise at every iteration.
struct Regression : AscentSummary {
  std::vector<std::complex<double>> coefficients;  ///< [N]
  std::complex<double> intercept;
  std::vector<std::size_t> kept;  ///< Ascending
  /// [kept, kept], of those coefficients. With more of them than samples it is left empty, and is
  /// diag(1 / precisions) - RR', where R is `reduction`, [kept, rank].
  std::vector<std::complex<double>> covariance;
  std::vector<std::complex<double>> reduction;
  /// [N] of each coefficient. For a column that is left out, what it would be if that were fitted.
  std::vector<double> deviations;
  std::vector<double> inclusion;  ///< [N] the probability that a coefficient is not 0
  std::vector<double>
      precisions;  ///< [N] of the Gaussians that stand for the prior; infinite where not kept
  double noise_precision = 0;
  std::vector<std::complex<double>> column_means;  ///< [N], or zeros without an intercept
};

/// Bayesian linear regression of y, [samples], on x, [samples, N]; `weights` is optional.
/// A wrong call, or data that are not finite, throw `std::invalid_argument`.
Regression regress(const ArrayView& x, const ArrayView& y, const RegressOptions& options = {},
                   const ArrayView& weights = {}, const Execution& execution = {});

}  // namespace unmix
