// The check that every answer gets, whichever solver gave it.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// A statistic this many standard errors out is not chance, even over a large batch.
inline constexpr double kSignificant = 4;

/// Judges and scores each answer. It widens error bars that ignore a column's neighbours.
template <class T>
std::vector<Findings> check(const Job<T>& job, std::span<Signal<T>* const> signals);

/// Whether A looks like a matrix of independent zero-mean entries, as AMP's error bars assume.
template <class T>
bool suits_amp(const OperatorModel& a, std::size_t parts);

/// Whether the column that an early iterate uses most would already fail the check.
template <class T>
bool is_hopeless(const Job<T>& job, const T* x);

/// The highest coherence of the columns that `x` uses, or 0 if none is high enough to matter.
template <class T>
double worst_coherence(const Job<T>& job, const T* x);

}  // namespace unmix::recovery
