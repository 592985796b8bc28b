// Iterative shrinkage and thresholding (Daubechies, Defrise and De Mol 2004), with L = |A|^2:
//
//   x := soft(x + A'(y - Ax) / L, lam / L)            (1)
#pragma once

#include "recover/lasso.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Ista {
 public:
  using State = LassoState<T>;
  using Signals = std::span<State* const>;

  explicit Ista(const Job<T>& job) : job_(job), lasso_(job) {}

  void start(Signals signals) const { lasso_.start(signals); }

  void iterate(Signals signals) const {
    for (State* signal : signals) shrink(*signal);  // Eq. 1
    lasso_.evaluate_trials(signals);
    for (State* signal : signals) std::swap(signal->now, signal->trial);
    lasso_.differentiate(signals);
    for (State* signal : signals) lasso_.stop_or_continue(*signal);
  }

 private:
  void shrink(State& signal) const {
    Shrinkage<T> shrinkage(signal, lasso_.lipschitz, job_.layout.parts);
    for (const auto at : sweep<T>(job_.columns()))
      shrinkage.put(at, shrinkage.from(at(signal.now.x), at(signal.now.gradient)), signal.trial);
    shrinkage.finish(signal.trial);
  }

  const Job<T>& job_;
  Lasso<T> lasso_;
};

UNMIX_KERNEL_END
