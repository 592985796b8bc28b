// What AMP, VAMP and EP hand to the prior's step, and get back from it.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// The pseudo-data r1 = x + Gaussian noise of variance v1, and the posterior that they give.
template <class T>
struct Iterate {
  explicit Iterate(std::size_t size) : r1(size), mean(size), variance(size), active(size) {
    active.fill(1);
  }

  Padded<T> r1, mean, variance, active;
  Padded<T> v1_by_element;  ///< Empty, except in EP
  double v1 = 0;
  double mean_variance = 0;
  Components prior;
  std::complex<double> centre = 0;  ///< The prior describes x less this
  double noise = 0;
  double left_out_error = HUGE_VAL;
};

/// The noise variance, as given or as EM learns it.
struct NoiseLevel {
  /// `power` is that of a measurement. Without a given level, EM starts 20 dB below it.
  template <class T>
  void start(const Signal<T>& signal, double power) {
    least = std::max(kLeastNoise<T> * power, std::is_same_v<T, float> ? 1e-17 : 1e-47);
    is_given = signal.given_noise.has_value();
    proposed = variance = std::max(signal.given_noise.value_or(power / 100), least);
  }

  /// The fixed-point form of EM's update: both arguments are equal in the mean at the true level.
  void learn(double seen, double expected) {
    propose(variance * std::clamp(seen / expected, 1e-2, 1e2));
  }

  void propose(double level) {
    proposed = std::max(level, least);
    if (!is_given && std::isfinite(proposed)) variance = proposed;
  }

  double variance = 0;
  double proposed = 0;
  double least = 0;
  bool is_given = false;
};

/// The part of a solver's state that the prior's step works on.
template <class T>
struct Messages : Signal<T> {
  explicit Messages(const Job<T>& job) : Signal<T>(job.rows(), job.columns()), now(job.columns()) {}

  /// Takes the power of x and the first noise level from y, for columns of unit mean energy.
  void measure_power(const Job<T>& job) {
    const double energy = view(this->y.data(), job.rows()).square().sum();
    power = std::max(energy / static_cast<double>(job.columns()), kLeastPower);
    noise.start(*this, energy / static_cast<double>(job.rows()));
  }

  Iterate<T> now;
  NoiseLevel noise;
  double power = 0;  ///< E x^2, as y suggests
};

/// Selects a vector of the current iterate, for `rows_of`.
template <class T>
auto current(Padded<T> Iterate<T>::*vector) {
  return [vector](Messages<T>& signal) -> Padded<T>& { return signal.now.*vector; };
}

}  // namespace unmix::recovery
