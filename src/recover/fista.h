// Fast iterative shrinkage and thresholding (Beck and Teboulle 2009), from t = 1:
//
//   z  = x + momentum (x - x_before)                                            (1)
//   x := soft(z + A'(y - Az) / L, lam / L)                                      (2)
//   the step stands if |A (x - z)|^2 <= L |x - z|^2, and L follows that ratio   (3)
//   t' = (1 + sqrt(1 + 4 t^2)) / 2,   momentum = (t - 1) / t'                   (4)
//
// t returns to 1 when the momentum points uphill (O'Donoghue and Candes 2015).
#pragma once

#include "recover/lasso.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Fista {
  using W = Wide<T>;

 public:
  struct State : LassoState<T> {
    explicit State(const Job<T>& job) : LassoState<T>(job), before(job) {}

    LassoPoint<T> before;
    double curvature = 0;  ///< L
    double t = 1;
    double momentum = 0;
    double step_energy = 0;  ///< |x - z|^2
    bool goes_uphill = false;
  };
  using Signals = std::span<State* const>;

  explicit Fista(const Job<T>& job)
      : job_(job), lasso_(job), adapts_step_(!job.options.textbook && !lasso_.spectrum.is_flat()) {}

  void start(Signals signals) const {
    lasso_.start(signals);
    for (State* signal : signals) {
      signal->before = signal->now;
      signal->curvature = lasso_.lipschitz;
      signal->t = 1;
      signal->momentum = 0;
    }
  }

  void iterate(Signals signals) const {
    for (State* signal : signals) extrapolate_and_shrink(*signal);  // Eqs. 1 and 2
    lasso_.evaluate_trials(signals);
    std::vector<State*> moved;
    for (State* signal : signals) {
      if (adapts_step_ && !step_stands(*signal)) continue;  // Eq. 3
      std::swap(signal->before, signal->now);
      std::swap(signal->now, signal->trial);
      update_momentum(*signal);  // Eq. 4
      moved.push_back(signal);
    }
    lasso_.differentiate(Signals(moved));
    for (State* signal : signals) lasso_.stop_or_continue(*signal);
  }

 private:
  static HWY_INLINE W extrapolated(const Stretch<T, W>& at, const T* now, const T* before,
                                   Lane<T> momentum) {
    return at.only(mul_add(at(now) - at(before), momentum, at(now)));
  }

  void extrapolate_and_shrink(State& signal) const {
    const Lane<T> momentum = signal.momentum;
    Shrinkage<T> shrinkage(signal, signal.curvature, job_.layout.parts);
    W step_energy = 0, uphill = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const W z = extrapolated(at, signal.now.x, signal.before.x, momentum);
      const Shrunk<W> next = shrinkage.from(
          z, extrapolated(at, signal.now.gradient, signal.before.gradient, momentum));
      shrinkage.put(at, next, signal.trial);
      const W step = at.only(z - next.value);
      step_energy = mul_add(step, step, step_energy);
      uphill += at.only(step * (next.value - at(signal.now.x)));
    }
    shrinkage.finish(signal.trial);
    signal.step_energy = total(step_energy);
    signal.goes_uphill = total(uphill) > 0;
  }

  /// Along sparse directions A is far gentler than its norm, which allows longer steps.
  bool step_stands(State& signal) const {
    W energy = 0;
    for (const auto at : sweep<T>(job_.rows())) {
      const W change =
          extrapolated(at, signal.now.residual, signal.before.residual, signal.momentum) -
          at.only(at(signal.trial.residual));
      energy = mul_add(change, change, energy);
    }
    const double met = std::min(total(energy) / (signal.step_energy + 1e-300), lasso_.lipschitz);
    const bool stands = met <= signal.curvature;
    signal.curvature = std::clamp(stands ? std::max(0.95 * signal.curvature, 1.1 * met) : 1.3 * met,
                                  1e-9 * lasso_.lipschitz, lasso_.lipschitz);
    return stands;
  }

  static void update_momentum(State& signal) {
    const double t = signal.goes_uphill ? 1 : signal.t;
    signal.t = (1 + std::sqrt(1 + 4 * t * t)) / 2;
    signal.momentum = (t - 1) / signal.t;
  }

  const Job<T>& job_;
  Lasso<T> lasso_;
  bool adapts_step_;
};

UNMIX_KERNEL_END
