// Two-step iterative shrinkage and thresholding (Bioucas-Dias and Figueiredo 2007), with L = |A|^2:
//
//   shrunk = soft(x + A'(y - Ax) / L, lam / L)                            (1)
//   x := (1 - omega) x_before + (omega - psi) x + psi shrunk              (2)
//
// If Eq. 2 would raise the objective, the next step is Eq. 1 alone.
#pragma once

#include "recover/lasso.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Twist {
  using W = Wide<T>;
  /// The paper's weights suit eigenvalues from this share of the largest. That of a wide A is 0.
  static constexpr double kLeastEigenvalue = 1e-3;

 public:
  struct State : LassoState<T> {
    explicit State(const Job<T>& job) : LassoState<T>(job), x_before(job.columns()) {}

    Padded<T> x_before;
    bool takes_two_steps = false;
  };
  using Signals = std::span<State* const>;

  explicit Twist(const Job<T>& job)
      : job_(job),
        lasso_(job),
        omega_(2 /
               (1 + std::sqrt(1 - std::pow((1 - kLeastEigenvalue) / (1 + kLeastEigenvalue), 2)))),
        psi_(2 * omega_ / (1 + kLeastEigenvalue)) {}

  void start(Signals signals) const {
    lasso_.start(signals);
    for (State* signal : signals) signal->takes_two_steps = false;
  }

  void iterate(Signals signals) const {
    for (State* signal : signals) shrink_and_mix(*signal);  // Eqs. 1 and 2
    lasso_.evaluate_trials(signals);
    std::vector<State*> moved;
    for (State* signal : signals) {
      const bool rises = signal->trial.objective(signal->lam) > signal->now.objective(signal->lam);
      signal->takes_two_steps = !(signal->takes_two_steps && rises);
      if (!signal->takes_two_steps) continue;
      std::swap(signal->x_before, signal->now.x);
      std::swap(signal->now, signal->trial);
      moved.push_back(signal);
    }
    lasso_.differentiate(Signals(moved));
    for (State* signal : signals) lasso_.stop_or_continue(*signal);
  }

 private:
  void shrink_and_mix(State& signal) const {
    Shrinkage<T> shrinkage(signal, lasso_.lipschitz, job_.layout.parts);
    for (const auto at : sweep<T>(job_.columns())) {
      const W x = at(signal.now.x);
      Shrunk<W> next = shrinkage.from(x, at(signal.now.gradient));
      if (signal.takes_two_steps)
        shrinkage.replace(next,
                          mul_add(next.value, psi_,
                                  mul_add(x, omega_ - psi_, at(signal.x_before) * (1 - omega_))));
      shrinkage.put(at, next, signal.trial);
    }
    shrinkage.finish(signal.trial);
  }

  const Job<T>& job_;
  Lasso<T> lasso_;
  double omega_;
  double psi_;
};

UNMIX_KERNEL_END
