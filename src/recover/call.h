// What all the attempts of one call share.
#pragma once

#include "model/likelihood/likelihood.h"
#include "model/operator/operator_model.h"
#include "model/prior/prior_model.h"
#include "unmix/recover.h"

namespace unmix::recovery {

/// Of problems. A problem is a signal or, with `joint`, the signals that share a support.
using Indices = std::vector<std::size_t>;

/// What the check found in an answer.
struct Findings {
  Status status = Status::kNotConverged;
  Solver solver = Solver::kVamp;
  PriorForm prior = PriorForm::kGiven;
  double log_score = HUGE_VAL;  ///< ln of `RecoveryAttempt::score`
  bool contradicts_prior = false;
  /// Some column in use has a neighbour that could stand in for it.
  bool coherent = false;
  /// The columns in use crowd into some of the rows, so no one variance describes them all.
  bool uneven = false;
  bool imprecise = false;   ///< The error bars are not small beside the answer
  bool crowded = false;     ///< It has so many non-zeros that it may be fitting anything
  bool off_centre = false;  ///< The elements may lie about some value other than 0
  bool has_levels = false;  ///< The non-zeros are far from a Gaussian about 0
  double non_zeros = 0;
  double skew = 0;  ///< Of x, from -1 to 1
};

template <class T>
struct Call {
  const RecoverProblem& problem;
  const OperatorModel& a;
  const RecoverOptions& options;  ///< Its `bounds` and those of its prior agree
  Layout layout;
  const Likelihood<T>& likelihood;
  Recovery<T>& out;
  std::span<Findings> findings;  ///< Of the best answer so far, for each problem
  const Execution& execution;
  /// If not empty, `a` has only these rows of y.
  std::span<const std::size_t> kept_rows = {};
  /// Report, in place of the fixed prior and noise, what one step of EM would make of them.
  bool proposes = false;
};

/// How to run one solver.
struct AttemptSettings {
  Solver solver;
  PriorForm prior;
  double least_damping = 0;
  std::optional<double> tol = std::nullopt;
  /// Give up as soon as the columns in use prove coherent, since another solver will follow.
  bool yields_to_coherence = false;
};

/// Solves and checks each of these problems, and keeps each answer that is its best so far.
template <class T>
void run_attempt(const Call<T>& call, const AttemptSettings& settings, const Indices& indices);

/// Runs the method that was named or, for `auto`, what each problem turns out to need.
template <class T>
void solve(const Call<T>& call, const Indices& indices);

/// `solve`, with one prior and noise level learned from all the problems.
template <class T>
void solve_pooled(const Call<T>& call, const Indices& indices);

}  // namespace unmix::recovery
