// One pass of one method over some signals: the boundary between the driver and the kernels.
#pragma once

#include <limits>
#include <utility>

#include "model/operator_model.h"
#include "model/prior_model.h"
#include "unmix/recover.h"

namespace unmix::recovery {

/// Noise below this share of the signal's power is lost in rounding.
template <class T>
inline constexpr double kLeastNoise =
    100.0 * std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon();

/// One signal's inputs and answer, in working units. Variances are those of one part.
template <class T>
struct Signal {
  Signal(std::size_t rows, std::size_t columns) : y(rows), x(columns), var(columns) {}

  std::size_t index = 0;
  double unit = 1;  ///< The caller's x over ours
  Padded<T> y;
  Padded<T> lower, upper;  ///< The quantiser's cells, if there is one
  std::optional<double> given_noise;

  Padded<T> x;  ///< At first x0, if there is one
  Padded<T> var;
  bool finished = false;
  Status status = Status::kOk;
  int iterations = 0;
  double noise = 0;
  Components prior;
  double lam = NAN, objective = NAN, gap = NAN;
};

template <class T>
struct Job {
  /// Returns false, having stored the answer "nothing known", if the signal's input is invalid.
  bool load(std::size_t index, Signal<T>& signal) const;
  void store(Signal<T>& signal) const;

  std::size_t rows() const { return plain.map->rows; }
  std::size_t columns() const { return plain.map->columns; }
  const T* column_scale() const {
    return spectral != nullptr && !spectral->column_scale.empty() ? spectral->column_scale.data()
                                                                  : nullptr;
  }
  /// Of message passing.
  double tol() const { return options.tol.value_or(0.05); }
  bool learns_prior() const {
    const auto* mixture = std::get_if<Mixture>(&prior.prior);
    return mixture != nullptr && mixture->learn;
  }

  const RecoverProblem& problem;
  const OperatorModel& a;
  const RecoverOptions& options;
  const PriorModel<T>& prior;
  const PlainForm<T>& plain;
  Recovery<T>& out;
  /// Report, in place of the fixed prior and noise, what one step of EM would make of them.
  bool proposes;
  Solver solver = Solver::kVamp;
  const SpectralForm<T>* spectral = nullptr;
  const Spectrum* spectrum = nullptr;
  const Matrix* matrix = nullptr;
  std::size_t slots = 1;  ///< Signals in flight
  ProductOptions products = {};
};

template <class T, Isa kIsa>
struct Kernels {
  static void solve(const Job<T>& job, std::span<const std::size_t> indices);
};

}  // namespace unmix::recovery
