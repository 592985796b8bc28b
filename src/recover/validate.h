// Checks a call of `recover`, and reads what its options ask for.
#pragma once

#include "model/prior/prior_model.h"
#include "unmix/recover.h"

namespace unmix::recovery {

constexpr bool is_convex(Solver solver) {
  return solver == Solver::kIsta || solver == Solver::kFista || solver == Solver::kTwist;
}

/// Whether they ask for a convex method, by its name or by giving `auto` a lam.
bool minimises_lasso(const RecoverOptions& options);

/// Whether the prior, if there is one, is a spike at 0 and Gaussians about it, for all elements.
bool has_sparse_prior(const RecoverOptions& options);

/// Whether all that is known of x is that it is sparse, and perhaps bounded.
bool learns_sparse_prior(const RecoverOptions& options);

/// The same options, with any bounds both in `bounds` and in the prior.
RecoverOptions with_agreeing_bounds(RecoverOptions options);

/// Throws for a wrong call.
Layout validate(const RecoverProblem& problem, const Operator& a, const RecoverOptions& options);

}  // namespace unmix::recovery
