// From each signal's pseudo-data to its posterior, with EM on the prior.
#pragma once

#include "recover/linear_step.h"

namespace unmix::recovery {

template <class T>
class ScalarStep {
 public:
  explicit ScalarStep(const Job<T>& job);

  /// Sets the prior, and the posterior and (r2, v2) to its moments.
  void start(Messages<T>& signal);
  void run(Flight<T> signals);

 private:
  Components starting_prior(const Messages<T>& signal) const;
  void denoise(Messages<T>& signal, MixtureSums* sums);
  void denoise_and_learn(Messages<T>& signal);
  void call_denoiser(const Denoiser& denoiser, Flight<T> signals) const;

  const Job<T>& job_;
  /// A prior that the caller gave describes x itself, not x times the column norms.
  const T* scale_;
  Padded<T> unscaled_;
  Padded<T> unscaled_variance_;
};

}  // namespace unmix::recovery
