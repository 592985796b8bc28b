#pragma once

#include "unmix/recover.h"

namespace unmix::recovery {

constexpr bool is_convex(RecoverMethod method) { return method >= RecoverMethod::kIsta; }

/// Throws for a wrong call. Returns the reals in an element of x: 2 if anything is complex.
std::size_t validate(const RecoverProblem& problem, const Operator& a,
                     const RecoverOptions& options);

}  // namespace unmix::recovery
