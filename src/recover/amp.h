// Approximate message passing (Donoho, Maleki and Montanari 2009), in Rangan's generalised form
// with one variance. The columns have unit mean energy, and x and var start at the prior's moments:
//
//   V  = sum(var) / M                                                 (1)
//   p  = A x - V s                                                    (2)
//   s  = d ln p(y | p) / dp,  where Ax + w ~ N(p, V + noise)          (3)
//   v1 = 1 / mean(-ds / dp),   r1 = x + v1 A's                        (4)
//   x, var = the posterior moments given r1 and v1                    (5)
//
// V, s, 1 / v1 and the x of Eq. 4 are damped.
#pragma once

#include "recover/stopping.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Amp {
 public:
  struct State : Messages<T> {
    explicit State(const Job<T>& job)
        : Messages<T>(job), convergence(job), x(job.columns()), p(job.rows()), s(job.rows()) {}

    Convergence<T> convergence;
    Padded<T> x, p, s;
    double predicted_variance = 0;  ///< V
  };
  using Signals = std::span<State* const>;

  explicit Amp(const Job<T>& job) : job_(job), prior_step_(job), fresh_score_(job.rows()) {}

  void start(Signals signals) {
    for (State* signal : signals) {
      signal->measure_power(job_);
      prior_step_.start(*signal);
      signal->convergence.start(*signal);
      signal->x = signal->now.mean;
      signal->s.fill(0);
    }
  }

  void iterate(Signals signals) {
    job_.map->forward(rows_of(signals, current(&Iterate<T>::mean)), rows_of(signals, &State::p),
                      job_.sparse_products());
    for (State* signal : signals) update_score(*signal);  // Eqs. 1 to 3
    job_.map->adjoint(rows_of(signals, &State::s), rows_of(signals, current(&Iterate<T>::r1)),
                      {.threads = job_.products.threads, .may_be_coarse = !job_.settings.tol});
    for (State* signal : signals) {
      Iterate<T>& now = signal->now;
      combine<T>(1, signal->x, now.v1, now.r1, job_.columns(), now.r1);  // Eq. 4
    }
    prior_step_.run(signals);  // Eq. 5
    for (State* signal : signals) {
      if (!signal->convergence.ends(*signal, prior_step_)) damp_estimate(*signal);
    }
  }

 private:
  /// Given A x in `p`.
  void update_score(State& signal) {
    const std::size_t rows = job_.rows();
    const bool is_first = signal.answer.iterations == 0;
    const double kept = is_first ? 0 : signal.convergence.damping();
    const double spread =
        signal.now.mean_variance * static_cast<double>(job_.columns()) / static_cast<double>(rows);
    signal.predicted_variance =
        (is_first ? 0 : kept * signal.predicted_variance) + (1 - kept) * spread;    // Eq. 1
    combine<T>(1, signal.p, -signal.predicted_variance, signal.s, rows, signal.p);  // Eq. 2

    const double assumed = signal.predicted_variance + signal.noise.variance;
    const Scores scores =
        job_.likelihood.score(signal.observed, signal.p, assumed, rows, fresh_score_);  // Eq. 3
    double correction = 1;
    if (job_.likelihood.is_additive()) {
      // The residual's own size stands in for V plus the noise, which holds under any prior.
      const double seen = std::max(scores.prediction_error, signal.noise.least);
      signal.noise.is_given = false;
      signal.noise.propose(seen - signal.predicted_variance);
      correction = assumed / seen;
    } else if (!is_first) {
      signal.noise.learn(scores.energy, scores.curvature);
    }
    combine<T>(kept, signal.s, (1 - kept) * correction, fresh_score_, rows, signal.s);
    signal.convergence.score_iterate(signal, scores.prediction_error);
    signal.now.v1 = 1 / (kept / signal.now.v1 + (1 - kept) * correction * scores.curvature);
  }

  void damp_estimate(State& signal) const {
    const double negligible = prior_step_.negligible(signal.now);
    const double kept = signal.convergence.damping();
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> mean = select(abs(at(signal.now.mean)) > negligible, at(signal.now.mean), 0);
      at.put(signal.now.mean, mean);
      at.put(signal.x, mul_add(at(signal.x), kept, mean * (1 - kept)));
    }
  }

  const Job<T>& job_;
  PriorStep<T> prior_step_;
  Padded<T> fresh_score_;
};

UNMIX_KERNEL_END
