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
  /// Automatic relevance determination: a precision for each column, and only the columns that
  /// chance cannot explain. Otherwise ridge regression, with one precision.
  bool sparse = true;
  bool intercept = true;
  GammaPrior noise_prior = {};
  GammaPrior coefficient_prior = {};  ///< For ridge regression
  /// Optional starts, in the data's units, for ridge regression.
  std::optional<double> noise_precision = std::nullopt;
  std::optional<double> coefficient_precision = std::nullopt;
  AscentOptions ascent = {.tol = 1e-6};
};

/// Values are real if the data are. The ELBO is the log evidence, with the priors' terms and, if
/// sparse, a penalty for each column kept.
struct Regression : AscentSummary {
  std::vector<std::complex<double>> coefficients;  ///< [N]
  std::complex<double> intercept;
  std::vector<std::size_t> kept;                 ///< Ascending
  std::vector<std::complex<double>> covariance;  ///< [kept, kept], of those coefficients
  std::vector<double> precisions;                ///< [N] of the prior; infinite where not kept
  double noise_precision = 0;
  std::vector<std::complex<double>> column_means;  ///< [N], or zeros without an intercept
};

/// Bayesian linear regression of y, [samples], on x, [samples, N]; `weights` is optional.
/// A wrong call, or data that are not finite, throw `std::invalid_argument`.
Regression regress(const ArrayView& x, const ArrayView& y, const RegressOptions& options = {},
                   const ArrayView& weights = {}, const Execution& execution = {});

}  // namespace unmix
