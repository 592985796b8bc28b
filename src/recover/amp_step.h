// AMP's linear step, in its generalised form with one variance.
#pragma once

#include "recover/linear_step.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

using namespace recovery;

/// `r2` is the damped estimate, and `dual` the score of the last iteration.
template <class T>
class AmpStep final : public LinearStep<T> {
  using LinearStep<T>::job_;

 public:
  using LinearStep<T>::LinearStep;

  void run(Flight<T> signals) override {
    job_.plain.map->forward(rows_of<T>(signals, &Messages<T>::mean),
                            rows_of<T>(signals, &Messages<T>::fitted),
                            {.maybe_sparse = true, .threads = job_.products.threads});
    for (Messages<T>* signal : signals) update_score(*signal);
    job_.plain.map->adjoint(rows_of<T>(signals, &Messages<T>::dual),
                            rows_of<T>(signals, &Messages<T>::r1), job_.products);
    for (Messages<T>* signal : signals)
      combine<T>(1, signal->r2, signal->v1, signal->r1, job_.columns(), signal->r1);
  }

  void feed_back(Messages<T>& signal) override {
    if (!job_.options.quantiser && signal.prior_now.is_bernoulli_gaussian()) {
      const double negligible = this->negligible(signal);
      for (const auto at : sweep<T>(job_.columns()))
        at.put(signal.mean, select(abs(at(signal.mean)) > negligible, at(signal.mean), 0));
    }
    combine<T>(signal.damping, signal.r2, 1 - signal.damping, signal.mean, job_.columns(),
               signal.r2);
  }

 private:
  void update_score(Messages<T>& signal) const {
    const std::size_t rows = job_.rows();
    const double kept = signal.step == 0 ? 0 : signal.damping;
    if (signal.step == 0) {
      signal.dual.fill(0);
      signal.predicted = Padded<T>(rows);
    }
    const double spread =
        signal.mean_variance * static_cast<double>(job_.columns()) / static_cast<double>(rows);
    signal.predicted_variance = kept * signal.predicted_variance + (1 - kept) * spread;
    combine<T>(1, signal.fitted, -signal.predicted_variance, signal.dual, rows,
               signal.predicted);  // Onsager

    T* const score = signal.target;
    const double curvature =
        job_.options.quantiser ? this->observe(signal, score) : score_residual(signal, score);
    combine<T>(kept, signal.dual, 1 - kept, score, rows, signal.dual);
    signal.v1 = 1 / ((signal.step == 0 ? 0 : kept / signal.v1) + (1 - kept) * curvature);
  }

  /// The residual's own size stands in for the noise plus the predicted variance, and stays true
  /// when the prior is not.
  double score_residual(Messages<T>& signal, T* score) const {
    combine<T>(1, signal.y, -1, signal.predicted, job_.rows(), score);
    const double variance = std::max(
        dot(score, score, job_.rows()) / static_cast<double>(job_.rows()), signal.least_noise);
    signal.proposed_noise = std::max(variance - signal.predicted_variance, signal.least_noise);
    if (!signal.given_noise) signal.noise_now = signal.proposed_noise;
    scale<T>(1 / variance, score, job_.rows(), score);
    return 1 / variance;
  }
};

UNMIX_KERNEL_END
