// What message passing asks of a linear step, and the state that they share.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// A signal in flight. The linear step turns the belief (r2, v2) into the pseudo-data (r1, v1), and
/// the scalar step turns those into the posterior (mean, variance).
template <class T>
struct Messages : Signal<T> {
  explicit Messages(const Job<T>& job)
      : Signal<T>(job.rows(), job.columns()),
        r1(job.columns()),
        r2(job.columns()),
        mean(job.columns()),
        variance(job.columns()),
        last_mean(job.columns()),
        last_step(job.columns()),
        target(job.rows()),
        fitted(job.rows()),
        dual(job.rows()) {}

  Padded<T> r1, r2, mean, variance;
  Padded<T> v1_by_element, v2_by_element;  ///< Empty, except in EP
  Padded<T> last_mean, last_step, start;
  Padded<T> target;             ///< y, or what stands in for it, as the linear step sees it
  Padded<T> fitted;             ///< A r2
  Padded<T> dual;               ///< The residual, weighted by its precision
  Padded<T> predicted, pseudo;  ///< Of z = Ax, under a quantiser
  Components prior_now;
  double power = 0;  ///< E x^2, as y suggests
  double v1 = 0;
  double v2 = 0;
  double mean_variance = 0;
  double gain = 0;  ///< The mean diagonal of the linear estimator times A, over v2

  int attempt = 0;
  int step = 0;
  bool richer = false;
  double damping = 0;
  double noise_now = 0;
  double least_noise = 0;
  double proposed_noise = 0;
  double target_noise = 0;  ///< The variance of the error in `target`
  double predicted_variance = 0;
  double unexplained = 0;  ///< The energy of `target` outside the range of A
  double misfit = 1;       ///< The size of the residual over what the variances predict
  double last_step_energy = 0;
  double last_variance = 0;
  double best_error = 0;
};

template <class T>
using Flight = std::span<Messages<T>* const>;

/// One vector of each signal.
template <class T, class State>
std::vector<T*> rows_of(std::span<State* const> signals,
                        std::type_identity_t<Padded<T> State::*> member) {
  std::vector<T*> rows;
  rows.reserve(signals.size());
  for (State* signal : signals) rows.push_back(signal->*member);
  return rows;
}

template <class T>
class LinearStep {
 public:
  explicit LinearStep(const Job<T>& job) : job_(job) {}
  virtual ~LinearStep() = default;

  /// Meets new signals, and sets their power.
  virtual void measure(Flight<T> signals) {
    for (Messages<T>* signal : signals) {
      signal->power = VectorOf<T>::Map(signal->y, job_.rows()).squaredNorm() /
                      static_cast<double>(job_.columns());
    }
  }
  /// The energy of a typical row of A.
  virtual double row_energy() const {
    return static_cast<double>(job_.columns()) / static_cast<double>(job_.rows());
  }
  /// From (r2, v2) to (r1, v1).
  virtual void run(Flight<T> signals) = 0;
  /// From the posterior to the next (r2, v2).
  virtual void feed_back(Messages<T>& signal) = 0;

 protected:
  /// Entries of a nearly sparse mean that are below this are lost in its error, and can be dropped.
  double negligible(const Messages<T>& signal) const {
    return std::sqrt(3 * job_.tol() * signal.mean_variance);
  }

  /// The fixed-point form of EM's update: both arguments are equal in the mean at the true level.
  void learn_noise(Messages<T>& signal, double seen, double expected) const {
    signal.proposed_noise =
        std::max(signal.noise_now * std::clamp(seen / expected, 1e-2, 1e2), signal.least_noise);
    if (!signal.given_noise && signal.step > 0 && std::isfinite(signal.proposed_noise))
      signal.noise_now = signal.proposed_noise;
  }

  /// Scores the quantiser's cells against `predicted`, into `score`, and returns their curvature.
  double observe(Messages<T>& signal, T* score) const {
    const Noisy<T> z{signal.predicted, signal.predicted_variance + signal.noise_now, nullptr,
                     job_.rows(), 1};
    const Scores scores = score_cells<T>(z, signal.lower, signal.upper, score);
    learn_noise(signal, scores.energy, scores.curvature);
    return scores.curvature;
  }

  const Job<T>& job_;
};

template <class T>
std::unique_ptr<LinearStep<T>> make_ep_step(const Job<T>& job);

}  // namespace unmix::recovery
