#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "unmix/array.h"
#include "unmix/constellation.h"
#include "unmix/execution.h"
#include "unmix/status.h"

namespace unmix {

/// A batch of problems y = Hx + w with M antennas and K streams.
/// Leading dimensions, written "...", broadcast against each other by NumPy's rules.
/// Where y, h and the constellations are all real, so is the noise.
struct DetectProblem {
  static constexpr std::size_t kMaxAntennas = 1024;
  static constexpr std::size_t kMaxStreams = 256;

  ArrayView y = {};           ///< [..., M]
  ArrayView h = {};           ///< [..., M, K]
  ArrayView noise = {};       ///< E|w|^2 at each antenna: a scalar or [...]
  ArrayView noise_cov = {};   ///< E[w w'], [..., M, M], instead of `noise`
  ArrayView h_error = {};     ///< Optional: the variance of the error in h, broadcast to it
  ArrayView prior_llr = {};   ///< Optional: ln P(1)/P(0) of each bit, [..., K, q]
  ArrayView noise_diag = {};  ///< E|w|^2 of each antenna, [..., M], instead of `noise`
};

enum class DetectMethod : std::uint8_t {
  kAuto,   ///< Near ML: a cheap pass, then EP and wider searches for the problems in doubt
  kEp,     ///< Expectation propagation
  kAmp,    ///< Approximate message passing: only for tall, uncorrelated channels
  kLmmse,  ///< Linear MMSE; with priors, MMSE with parallel interference cancellation
  kZf,     ///< Zero forcing; needs M >= K
  kMl,     ///< Exact, by visiting all candidates: at most 24 bits a vector
  kKbest,  ///< A sorted tree search of fixed width
};

enum class Demap : std::uint8_t {
  kApp,     ///< Sums over the points with each bit value
  kMaxLog,  ///< Keeps the likeliest point with each bit value
};

enum class EpVariant : std::uint8_t {
  kCalibrated,  ///< Fewer errors than the textbook form, and LLRs that mean what they say
  kTextbook,    ///< Cespedes et al. 2014, as in Sionna: overconfident when M is close to K
};

enum class Device : std::uint8_t {
  kCpu,
  kCuda,  ///< For EP, AMP, LMMSE and ZF, in a build with UNMIX_CUDA. The arrays stay on the host
};

struct DetectOptions {
  DetectMethod method = DetectMethod::kAuto;
  Demap demap = Demap::kApp;
  EpVariant variant = EpVariant::kCalibrated;
  /// For EP and AMP. Time grows in proportion; unset, each method takes its own default.
  std::optional<int> iterations = std::nullopt;
  /// For EP and AMP: the weight on the old value, in [0, 1). More is steadier and slower.
  std::optional<double> damping = std::nullopt;
  /// For K-best: 1 to 256, by default 32. Time grows a little faster than in proportion.
  std::optional<int> paths = std::nullopt;
  Device device = Device::kCpu;
  /// For `auto`: the most paths that a search may keep, 1 to 256, which bounds the time whatever
  /// the data. Less is quicker and makes more errors on hard channels.
  std::optional<int> effort = std::nullopt;
  /// What a count of the quantised LLRs is worth.
  std::optional<double> llr_step = std::nullopt;
};

struct DetectionShape {
  Shape batch;
  std::size_t streams = 0;
  /// Of the largest constellation. A stream with fewer bits leaves its last LLRs at 0.
  std::size_t bits_per_symbol = 0;
};

template <class T>
using Owned = std::vector<T>;
template <class T>
using Borrowed = std::span<T>;

/// Row-major results. A problem whose status is not `kOk` has LLRs of 0 and the constellation's
/// own mean and variance.
template <Precision T, template <class> class Array>
struct DetectionArrays {
  Array<T> llr = {};                 ///< [..., K, q] posterior ln P(1)/P(0)
  Array<T> extrinsic = {};           ///< [..., K, q] `llr` less the prior
  Array<std::uint8_t> bits = {};     ///< [..., K, q] 1 where `llr` is positive
  Array<std::int32_t> symbols = {};  ///< [..., K] index of the likeliest point
  Array<std::complex<T>> mean = {};  ///< [..., K] posterior mean
  Array<T> var = {};                 ///< [..., K] posterior variance
  Array<Status> status = {};         ///< [...]
  /// Given `llr_step`: `llr` and `extrinsic` in steps of it, rounded and held to +-127.
  Array<std::int8_t> quantised_llr = {};
  Array<std::int8_t> quantised_extrinsic = {};
  /// [..., K, 2^q] ln of each point's posterior probability; minus infinity for
  /// points that a smaller constellation lacks.
  Array<T> logits = {};
};

/// The caller's memory. An output left empty is not computed; only `status` is required.
template <Precision T>
using DetectionSpans = DetectionArrays<T, Borrowed>;

template <Precision T>
struct Detection : DetectionArrays<T, Owned> {
  DetectionShape shape;
};

namespace detection {
struct Plan;
}

/// A detector to keep and call again. It is immutable, so threads may share it. After `reserve`, a
/// call with `threads = 1` allocates nothing.
///
/// `T` is the precision of the work and of the results, whatever the type of the inputs.
/// A wrong call throws `std::invalid_argument`.
class Detector {
 public:
  /// `modulation` holds one constellation for all streams, or one for each.
  explicit Detector(const std::vector<Constellation>& modulation,
                    const DetectOptions& options = {});

  /// Checks the problem and gives the shape of its results.
  DetectionShape result_shape(const DetectProblem& problem) const;

  /// Gives the calling thread all the memory that it needs for problems like this one: with the
  /// same antennas, streams and kinds of input, whatever their values and their batch. No value is
  /// read.
  template <Precision T = float>
  void reserve(const DetectProblem& problem) const;

  /// Returns the number of problems whose status is not `kOk`.
  template <Precision T>
  std::size_t run(const DetectProblem& problem, const DetectionSpans<T>& out,
                  const Execution& execution = {}) const;

  /// Fills every array of `out`, reusing its memory; but `logits`, which is large, only if it is
  /// not empty.
  template <Precision T>
  std::size_t run(const DetectProblem& problem, Detection<T>& out,
                  const Execution& execution = {}) const;

 private:
  std::shared_ptr<const detection::Plan> plan_;
};

/// Detects a batch in one call.
template <Precision T = float>
Detection<T> detect(const DetectProblem& problem, const Constellation& modulation,
                    const DetectOptions& options = {}, const Execution& execution = {}) {
  Detection<T> result;
  Detector({modulation}, options).run(problem, result, execution);
  return result;
}

}  // namespace unmix
