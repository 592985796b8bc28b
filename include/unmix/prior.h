// What is known of each element of x before measuring, and how measurements are taken.
// A variance is always E|x - mean|^2, for complex signals too.
#pragma once

#include <complex>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "unmix/array.h"
#include "unmix/constellation.h"
#include "unmix/execution.h"

namespace unmix {

/// Restricts a real signal to an interval.
struct Bounds {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  bool operator==(const Bounds&) const = default;
};

/// A mixture of Gaussians, each cut to the bounds. One of variance 0 is a spike.
/// Each list has a value for each component, or is row-major [elements, components].
struct Mixture {
  static constexpr std::size_t kMaxComponents = 16;

  std::size_t components = 1;
  std::vector<double> weights = {1};
  std::vector<std::complex<double>> means = {0};
  std::vector<double> variances = {1};
  Bounds bounds = {};
  /// Treat the values as a start: scale them to the data, then refine them by EM.
  bool learn = false;

  static Mixture bernoulli_gaussian(double density, double variance = 1) {
    return {2, {1 - density, density}, {0, 0}, {0, variance}};
  }
};

struct PriorFitOptions {
  std::optional<int> gaussians = std::nullopt;     ///< Beside the spike. Unset, the data decide
  std::optional<bool> per_element = std::nullopt;  ///< Unset, the data decide
};

/// Learns a spike at 0 and some Gaussians from examples [count, N].
Mixture fit_prior(const ArrayView& examples, const PriorFitOptions& options = {},
                  const Execution& execution = {});

/// The density exp(-|x| / scale), for each real or imaginary part.
struct Laplace {
  double scale = 1;
  Bounds bounds = {};
};

/// No prior: shrinks by `alpha` standard deviations of the error, as in the original AMP.
struct SoftThreshold {
  double alpha = 1.14;
};

/// The caller's own scalar step. It gets the whole batch, on the calling thread.
struct Denoiser {
  /// `noisy` is [signals, elements], with complex parts interleaved; `noise` has a variance a
  /// signal. Fill `mean` like `noisy` and, if you can, `variance`, [signals, elements]. Return
  /// whether you did; if not, it is found from a second call with a random perturbation.
  std::function<bool(std::span<const double> noisy, std::span<const double> noise,
                     std::span<double> mean, std::span<double> variance)>
      denoise;
};

using Prior = std::variant<Mixture, Laplace, SoftThreshold, Constellation, Denoiser>;

/// y says only between which thresholds Ax + w lies, part by part. One bit is `{{0}}`.
struct Quantiser {
  std::vector<double> thresholds;  ///< Ascending
};

}  // namespace unmix
