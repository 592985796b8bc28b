// From each signal's pseudo-data to its posterior, with EM on the prior.
#pragma once

#include "recover/messages.h"

namespace unmix::recovery {

template <class T>
class PriorStep {
 public:
  /// If `column_scale` is not empty, the solver's unknowns are x times it.
  explicit PriorStep(const Job<T>& job, const Vector& column_scale = {});

  /// Sets the prior, and the posterior to its moments, or to x0. It needs the signal's power.
  void start(Messages<T>& signal);

  template <class State>
  void run(std::span<State* const> signals) {
    iterates_.clear();
    for (State* signal : signals) iterates_.push_back(&signal->now);
    denoise_and_learn();
    for (State* signal : signals) hold_scale(*signal);
  }

  /// Empty unless the prior is a spike and slabs.
  ZerosSummary summarise_zeros(const Iterate<T>& now) const;
  /// Makes the current iterate the answer.
  void finish(Messages<T>& signal);

  /// Entries of the mean below this size are lost in its error and may be dropped, which makes the
  /// next product sparse. It is 0 if that would not help.
  double negligible(const Iterate<T>& now) const;

 private:
  Components starting_prior(const Messages<T>& signal) const;
  void denoise_and_learn();
  /// `unscales` applies the prior to x itself, not to the solver's unknowns.
  void denoise(std::span<Iterate<T>* const> iterates, bool unscales, MixtureSums* sums,
               double* log_evidence = nullptr);
  void move_centre(Iterate<T>& now) const;
  void hold_scale(Messages<T>& signal) const;
  void widen_final_variance(Iterate<T>& now);
  void restore_unmeasured(const Iterate<T>& now, Answer<T>& answer) const;
  bool prefers_prior_on_x(Iterate<T>& now);

  const Job<T>& job_;
  Padded<T> scale_;
  /// Whether the prior describes x times the scale, so that the columns' units do not matter.
  bool prior_is_scaled_;
  /// The factor on v1 for a constellation under a quantiser. Few measurements lie near a threshold,
  /// so the true v1 varies between signals, and one that is too small gives false certainty.
  double widening_ = 1;
  std::vector<Iterate<T>*> iterates_;
  std::vector<Denoising<T>> steps_;
};

}  // namespace unmix::recovery
