// Expectation propagation (Minka 2001): VAMP with a variance for each element. The sites (r2, v2)
// start at the prior's moments:
//
//   r1, v1 = each element's Gaussian posterior without its own site                    (1)
//   noise *= |D (y - A r2)|^2 / tr D,  with D = (A diag(v2) A' + noise)^-1             (2)
//   x, var = the posterior moments given r1 and v1                                     (3)
//   a = var / v1,  r2 = (x - a r1) / (1 - a),  v2 = v1 a / (1 - a),  damped            (4)
#pragma once

#include "recover/stopping.h"
#include "steps/gaussian_posterior.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Ep {
 public:
  struct State : Messages<T> {
    explicit State(const Job<T>& job) : Messages<T>(job), convergence(job) {}

    Convergence<T> convergence;
    Vector r2;
    Vector v2;  ///< One for each element, which its parts and snapshots share
  };
  using Signals = std::span<State* const>;

  explicit Ep(const Job<T>& job)
      : job_(job),
        prior_step_(job),
        posterior_(make_gaussian_posterior(job.a.matrix(job.layout.parts), job.layout.parts)) {}

  void start(Signals signals) {
    for (State* signal : signals) {
      signal->measure_power(job_);
      prior_step_.start(*signal);
      signal->convergence.start(*signal);
      signal->r2 = VectorOf<T>::Map(signal->now.mean, job_.columns()).template cast<double>();
      signal->v2 = by_element(signal->now.variance);
    }
  }

  void iterate(Signals signals) {
    for (State* signal : signals) find_cavities(*signal);  // Eqs. 1 and 2
    prior_step_.run(signals);                              // Eq. 3
    for (State* signal : signals) {
      if (!signal->convergence.ends(*signal, prior_step_)) update_sites(*signal);  // Eq. 4
    }
  }

 private:
  Vector by_element(const T* variances) const {
    Vector sums = Vector::Zero(job_.layout.elements);
    for (std::size_t i = 0; i < job_.columns(); ++i)
      sums[job_.layout.element_of(i)] += variances[i];
    return sums / static_cast<double>(job_.layout.parts * job_.layout.snapshots);
  }

  void find_cavities(State& signal) {
    heartbeat();
    const std::optional<Cavities> cavities =
        posterior_->cavities(VectorOf<T>::Map(signal.y, job_.rows()).template cast<double>(),
                             signal.r2, signal.v2, signal.noise.variance);
    if (!cavities) return signal.convergence.score_iterate(signal, NAN);
    const auto& [r1, v1, energy, weight] = *cavities;
    if (signal.answer.iterations > 0) signal.noise.learn(energy, weight);
    signal.convergence.score_iterate(signal,
                                     energy / weight * static_cast<double>(job_.rows()) / weight);
    Iterate<T>& now = signal.now;
    now.v1 = 1 / v1.cwiseInverse().mean();
    if (now.v1_by_element.empty()) now.v1_by_element = Padded<T>(job_.columns());
    for (std::size_t i = 0; i < job_.columns(); ++i) {
      now.r1.data()[i] = static_cast<T>(r1[static_cast<Eigen::Index>(i)]);
      now.v1_by_element.data()[i] = static_cast<T>(v1[job_.layout.element_of(i)]);
    }
  }

  /// Where a site's precision would be negative, or nearly so, it is held at a small one.
  void update_sites(State& signal) const {
    const Iterate<T>& now = signal.now;
    const double kept = signal.convergence.damping();
    const Eigen::ArrayXd v1 = by_element(now.v1_by_element);
    const Eigen::ArrayXd slope = (by_element(now.variance).array() / v1).max(1e-6).min(0.9);
    for (std::size_t i = 0; i < job_.columns(); ++i) {
      const double a = slope[job_.layout.element_of(i)];
      signal.r2[i] =
          kept * signal.r2[i] + (1 - kept) * (now.mean.data()[i] - a * now.r1.data()[i]) / (1 - a);
    }
    signal.v2 =
        (kept * signal.v2.array().sqrt() + (1 - kept) * (v1 * slope / (1 - slope)).sqrt()).square();
  }

  const Job<T>& job_;
  PriorStep<T> prior_step_;
  std::unique_ptr<GaussianPosterior> posterior_;
};

UNMIX_KERNEL_END
