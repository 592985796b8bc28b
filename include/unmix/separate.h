#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "unmix/array.h"
#include "unmix/execution.h"

namespace unmix {

enum class IcaAlgorithm : std::uint8_t {
  kAuto,       ///< Fixed-point steps, then Picard-O's when they slow down; it escapes saddles
  kParallel,   ///< Symmetric fixed-point steps alone
  kDeflation,  ///< One unit after another
  kPicard,     ///< Preconditioned quasi-Newton steps alone (Ablin, Cardoso and Gramfort 2018)
};

/// The contrast, whose derivative is the score g.
enum class Contrast : std::uint8_t { kLogcosh, kExp, kCube };

struct SeparateOptions {
  /// Unset, the numerical rank of the data. Fewer keeps the strongest principal components.
  std::optional<int> components = std::nullopt;
  IcaAlgorithm algorithm = IcaAlgorithm::kAuto;
  Contrast contrast = Contrast::kLogcosh;
  double alpha = 1;  ///< Of tanh(alpha u)
  /// Optional, for real data: overwrites u, [rows, samples], with the caller's own g(u), and gives
  /// the mean derivative of each row. It runs on the calling thread.
  std::function<void(std::span<double> u, std::span<double> mean_slope)> score = nullptr;
  /// Off, the data must already be centred and white.
  bool whiten = true;
  /// For real data: ends with a score chosen for each source, where that lowers its error.
  bool adaptive = false;
  /// Fits on the differences of successive samples, which are far more independent for images.
  bool differences = false;
  /// Reads the data anew on every pass, keeping no copy. It is slower, and changes no bit.
  bool streams = false;
  int max_iter = 2000;
  /// The largest entry of the gradient, by default 1e-5. For `kParallel` and `kDeflation`, the
  /// largest 1 - |cos| of a step, by default 1e-10.
  std::optional<double> tol = std::nullopt;
  /// Optional: the row-major start, on the principal components. Values past the square of the
  /// number of components are ignored. With `keeps_order` the result is not sorted.
  std::vector<double> start = {};
  bool keeps_order = false;
  int restarts = 0;  ///< Further runs, to measure `stability`
  std::uint64_t seed = 0;
};

/// Matrices are row-major, and real if the data are. Sources have unit variance. They are sorted by
/// their share of the standardised channels, and each has its strongest weight positive.
struct Separation {
  using Values = std::vector<std::complex<double>>;

  /// The sources, [samples, components], of data [samples, channels].
  Values sources(const ArrayView& data) const;

  std::size_t channels = 0;
  std::size_t components = 0;
  Values mean;       ///< [channels]
  Values unmixing;   ///< [components, channels]
  Values mixing;     ///< [channels, components]
  Values whitening;  ///< [components, channels], to the principal components
  /// [channels] Once channels are divided by these, `mixing` is the pseudo-inverse of `unmixing`.
  std::vector<double> scale;
  int iterations = 0;
  bool converged = false;
  double gradient = 0;

  /// E[s g(s) - g'(s)] of each source, which is 0 for a Gaussian.
  std::vector<double> non_gaussianity;
  /// Whether that is four standard errors from 0.
  std::vector<std::uint8_t> identifiable;
  /// The predicted power of the other sources in each, if the samples are independent.
  std::vector<double> interference;
  /// The mean |correlation| with the nearest source of each restart.
  std::vector<double> stability;
};

/// Separates data [samples, channels] into independent sources. A wrong call, or data that are not
/// finite, throw `std::invalid_argument`.
Separation separate(const ArrayView& data, const SeparateOptions& options = {},
                    const Execution& execution = {});

/// `gains` is the unmixing matrix times the true mixing matrix of unit-variance sources.
/// The index is 0 for a scaled permutation, and at most 1.
double performance_index(const ArrayView& gains);
/// For each true source, in dB, in the estimate where it is strongest.
std::vector<double> signal_to_interference(const ArrayView& gains);

}  // namespace unmix
