// The check that every answer gets, whichever solver gave it. An answer is OK if its solver
// converged, and
//
//   1. its residual, computed here, fits the noise that it claims;
//   2. a prior that was given is not far too narrow for the data;
//   3. its error bars hold for the columns that it uses.
//
// Its score is its error in predicting a measurement left out, with a handicap for any doubt.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// Judges and scores each answer, and widens its error bars by what its solver could not see.
template <class T>
std::vector<Findings> check(const Job<T>& job, std::span<Signal<T>* const> signals);

/// Whether A looks like a matrix of independent zero-mean entries, as AMP's error bars assume.
template <class T>
bool suits_amp(const OperatorModel& a, std::size_t parts);

}  // namespace unmix::recovery
