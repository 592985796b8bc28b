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
  /// Unset, the numerical rank of the data. Fewer keeps the strongest principal components, once
  /// each type of channel has been brought to the same variance.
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
  /// Keeps only as many principal components as hold more than this share of the variance.
  std::optional<double> variance_share = std::nullopt;
  /// Optional, [channels]: equal numbers mark channels in the same units. By default those are the
  /// channels whose deviations are of one size.
  std::vector<int> channel_types = {};
  /// Leaves glitches out of the fit. By default `kAuto` does, and the other algorithms do not.
  std::optional<bool> robust = std::nullopt;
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
  Values covariance;                  ///< [channels, channels]
  std::size_t samples = 0;            ///< The rows that the fit used
  std::vector<std::size_t> glitches;  ///< The rows that it left out as such
  int iterations = 0;
  bool converged = false;
  double gradient = 0;

  /// E[s g(s) - g'(s)] of each source, which is 0 for a Gaussian.
  std::vector<double> non_gaussianity;
  /// Whether a fit to half the data finds the source too, and the other half confirms that it is
  /// not Gaussian.
  std::vector<std::uint8_t> identifiable;
  /// The estimated power of the other sources in each, over its own.
  std::vector<double> interference;
  /// The share of each source's power that is a delayed or filtered copy of another, which no
  /// instantaneous mixture gives. It is 0 unless it is clearly more than chance.
  std::vector<double> lagged_coherence;
  /// Whether any source is identifiable or stands 10 dB over its interference. Where most have a
  /// lagged coherence of 0.1, as in a room, only the others count.
  bool separated = false;
  /// The mean |correlation| with the nearest source of each restart.
  std::vector<double> stability;
};

/// Separates data [samples, channels] into independent sources. Rows that hold a NaN are left out.
/// A wrong call, or an infinity, throws `std::invalid_argument`.
Separation separate(const ArrayView& data, const SeparateOptions& options = {},
                    const Execution& execution = {});

/// `gains` is the unmixing matrix times the true mixing matrix of unit-variance sources.
/// The index is 0 for a scaled permutation, and at most 1.
double performance_index(const ArrayView& gains);
/// For each true source, in dB, in the estimate where it is strongest.
std::vector<double> signal_to_interference(const ArrayView& gains);

}  // namespace unmix
