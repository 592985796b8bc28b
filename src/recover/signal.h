// One problem's inputs and answer, in working units. Variances are those of one part.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <utility>

#include "core/padded.h"
#include "model/prior/components.h"

namespace unmix::recovery {

/// Noise below this share of the signal's power is lost in rounding.
template <class T>
inline constexpr double kLeastNoise =
    100.0 * std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon();

inline constexpr double kLeastPower = 1e-16;  ///< It stands in for that of a y of zeros
inline constexpr double kDefaultTol = 0.05;
inline constexpr int kDefaultMaxIter = 200;
/// An answer is imprecise if its variance is above this share of its energy.
inline constexpr double kImprecise = 0.01;
/// With more non-zeros than this for each measurement, an answer may be fitting anything.
inline constexpr double kCrowded = 0.35;
/// A statistic this many standard errors out is not chance, even over a large batch.
inline constexpr double kSignificant = 4;

/// The pseudo-data of the elements that a sparse prior takes for 0, which should be mere noise.
struct ZerosSummary {
  double excess_kurtosis = 0;  ///< As a share of a Gaussian's kurtosis
  double kurtosis_z = 0;       ///< That, in standard errors
  double mean_z = 0;           ///< The size of their mean, in standard errors
};

/// What a solver claims. The check decides whether to believe it.
template <class T>
struct Answer {
  explicit Answer(std::size_t size) : x(size), var(size), active(size) {}

  Padded<T> x, var, active;
  bool converged = false;
  bool has_yielded = false;  ///< It gave up early, on finding its columns coherent
  int iterations = 0;
  double noise = 0;  ///< The level that the solver worked with
  /// Its error in predicting a measurement that it was not shown, by its own closed form.
  double left_out_error = 0;
  Components prior;
  bool prior_is_scaled = false;  ///< It describes x times the column norms
  ZerosSummary zeros;
  double lam = NAN, objective = NAN, gap = NAN;
};

/// With `joint`, the vectors hold all the snapshots of a problem, end to end.
template <class T>
struct Signal {
  Signal(std::size_t rows, std::size_t columns) : y(rows), answer(columns) {}

  std::size_t index = 0;
  double unit = 1;                  ///< The caller's x over ours
  std::complex<double> offset = 0;  ///< Taken out of every element of x, and so out of y
  Padded<T> y;
  Padded<T> observed;  ///< What the likelihood needs of y
  Padded<T> x0;        ///< Empty unless it was given
  std::optional<double> given_noise;
  Bounds bounds;

  Answer<T> answer;
  bool finished = false;
};

/// One vector of each signal, as products take them.
template <class State, class Member>
auto rows_of(std::span<State* const> signals, const Member& member) {
  std::vector<decltype(std::invoke(member, *signals[0]).data())> rows;
  rows.reserve(signals.size());
  for (State* signal : signals) rows.push_back(std::invoke(member, *signal).data());
  return rows;
}

}  // namespace unmix::recovery
