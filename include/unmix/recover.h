#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "unmix/execution.h"
#include "unmix/operator.h"
#include "unmix/prior.h"
#include "unmix/status.h"

namespace unmix {

enum class RecoverMethod : std::uint8_t {
  kAuto,  ///< Message passing, and then whatever the check of its answer calls for
  kVamp,  ///< Vector AMP: for any spectrum, if no column nearly repeats a few others
  kEp,    ///< A variance for each element: for small or structured matrices, at O(M^2 N) a step
  kAmp,   ///< Needs no factorisation, but a matrix of independent zero-mean entries
  kIsta,  ///< These three minimise |y - Ax|^2 / 2 + lam |x|_1
  kFista,
  kTwist,
  kSbl,  ///< Sparse Bayesian learning, averaged over supports: for columns that are much alike
};

/// What produced a signal's answer.
enum class Solver : std::uint8_t { kVamp, kVampCg, kEp, kAmp, kIsta, kFista, kTwist, kSbl };

/// The prior that an attempt worked with.
enum class PriorForm : std::uint8_t {
  kGiven,
  kSparse,  ///< Learned: a spike at 0, and Gaussians of as many sizes as the data show
  kLevels,  ///< Learned: a spike at 0, and Gaussians about several values
  kOffset,  ///< Learned: sparse about some value other than 0
  kNone,    ///< That of a convex method
};

/// One solver's run on one signal.
struct RecoveryAttempt {
  Solver solver;
  PriorForm prior;
  Status status;
  std::int32_t iterations;
  /// The squared error with which it would predict a measurement left out, times a handicap if the
  /// check failed it or was in doubt. The lowest is kept.
  double score;
};

struct RecoverProblem {
  ArrayView y = {};      ///< [..., M]
  ArrayView noise = {};  ///< E|w|^2: a scalar, or one a signal in a flat list. Unset, it is learned
  ArrayView x0 = {};     ///< Optional start: [N], or one a signal, [..., N]
};

struct RecoverOptions {
  RecoverMethod method = RecoverMethod::kAuto;
  /// Unset, a sparse prior is learned from each signal.
  std::optional<Prior> prior = std::nullopt;
  /// Unset, y is Ax + w itself.
  std::optional<Quantiser> quantiser = std::nullopt;
  /// Learn one prior and noise level for the whole batch, which helps short signals.
  bool pooled = false;
  /// For the convex methods. Unset, it follows the residual, as in soft-threshold AMP.
  std::optional<double> lam = std::nullopt;
  /// For the convex methods: a fixed step and no continuation in lam, as in the papers.
  bool textbook = false;
  /// For message passing: a fixed weight on the old value, in [0, 1). Unset, it adapts.
  std::optional<double> damping = std::nullopt;
  /// By default 200 for each attempt of message passing or SBL, and 20,000 for the convex methods.
  std::optional<int> max_iter = std::nullopt;
  /// Message passing stops when the change to come is `tol` (0.05) times the posterior variance;
  /// the convex methods, when the duality gap is `tol` (1e-4; 0.05 without lam) times the
  /// objective; SBL, when its sampling error is `tol` (0.1) times the variance. 0 never stops
  /// early.
  std::optional<double> tol = std::nullopt;
  /// The signals along the last batch axis of y share a support, a prior and a noise level.
  bool joint = false;
  /// On each element of a real x, for any method.
  Bounds bounds = {};
};

/// Row-major results, for B signals. One with invalid input has the prior's mean and variance; one
/// that did not converge, its best iterate.
template <Precision T>
struct Recovery {
  bool is_complex = false;
  std::vector<T> x;    ///< [B, N], with real and imaginary parts interleaved if complex
  std::vector<T> var;  ///< [B, N] predicted squared error; with a basis, its mean
  /// [B, N] the probability that an element is not 0; with a basis, that a coefficient is not. The
  /// signals that share a support have one row between them.
  std::vector<T> active;
  std::vector<Status> status;
  std::vector<std::int32_t> iterations;
  std::vector<Solver> solver;
  std::vector<std::vector<RecoveryAttempt>> attempts;
  std::vector<double> noise;
  /// Each signal's mixture prior as it ended, if learned and shared by its elements; else empty.
  std::vector<Mixture> prior;
  /// Where this is 1, that prior describes each element of x times its entry of `column_scale`.
  std::vector<std::uint8_t> prior_is_scaled;
  std::vector<double> column_scale;
  /// Of the convex methods, else NaN.
  std::vector<double> lam, objective, gap;
};

/// Recovers x from y = Ax + w in precision `T`, into `result`, whose memory is reused.
/// Returns the number of signals whose status is not `kOk`. A wrong call throws
/// `std::invalid_argument`.
template <Precision T>
std::size_t recover(const RecoverProblem& problem, const Operator& a, const RecoverOptions& options,
                    Recovery<T>& result, const Execution& execution = {});

template <Precision T = float>
Recovery<T> recover(const RecoverProblem& problem, const Operator& a,
                    const RecoverOptions& options = {}, const Execution& execution = {}) {
  Recovery<T> result;
  recover(problem, a, options, result, execution);
  return result;
}

/// A large random problem, with entries of A independent and of variance 1 / M.
struct Ensemble {
  double rate = 0.5;  ///< M / N
  Prior prior = Mixture::bernoulli_gaussian(0.1);
  double snr_db = 40;  ///< E|Ax|^2 / E|w|^2
  bool is_complex = false;
  std::optional<Quantiser> quantiser = std::nullopt;
  /// For VAMP, optional: the singular values of A, if it is not of independent entries.
  std::vector<double> singular_values = {};
};

/// Predicts E|error|^2 / E|x|^2 after each iteration of AMP or VAMP that knows the prior and noise.
std::vector<double> state_evolution(const Ensemble& ensemble, RecoverMethod method, int iterations);

}  // namespace unmix
