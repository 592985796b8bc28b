// When message passing stops, and how much it damps until then.
#pragma once

#include "recover/columns_in_use.h"
#include "recover/prior_growth.h"
#include "recover/prior_step.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

using namespace recovery;

/// Follows one signal's iterates.
template <class T>
class Convergence {
 public:
  explicit Convergence(const Job<T>& job)
      : job_(job),
        tol_(job.settings.tol.value_or(kDefaultTol)),
        best_(job.columns()),
        last_mean_(job.columns()),
        last_step_(job.columns()) {}

  void start(const Messages<T>& signal) {
    damping_ = job_.options.damping.value_or(job_.settings.least_damping);
    best_.left_out_error = step_energy_ = least_step_energy_ = HUGE_VAL;
    steps_ = steps_without_gain_ = 0;
    last_mean_ = signal.now.mean;
    last_step_.fill(0);
    before_growth_.reset();
  }

  /// The weight on the old value.
  double damping() const { return damping_; }

  /// The linear step learns how well the current iterate predicts measurements left out. It calls
  /// this before it writes the next, so that the best can be kept without a copy.
  void score_iterate(Messages<T>& signal, double left_out_error) {
    Iterate<T>& now = signal.now;
    now.left_out_error = left_out_error;
    now.noise = job_.proposes ? signal.noise.proposed : signal.noise.variance;
    is_improving_ = left_out_error < best_.left_out_error || signal.answer.iterations == 0;
    if (!is_improving_) return;
    std::swap(now, best_);
    now.prior = best_.prior;
    now.centre = best_.centre;
    now.v1 = best_.v1;
    now.noise = best_.noise;
    now.left_out_error = left_out_error;
  }

  /// After the prior's step. If the iteration is over, it gives the signal its answer.
  bool ends(Messages<T>& signal, PriorStep<T>& prior_step) {
    constexpr int kPatience = 20;
    constexpr double kDivergence = 1e3;
    const Step step = measure(signal.now);
    const bool is_last =
        ++signal.answer.iterations == job_.options.max_iter.value_or(kDefaultMaxIter);
    const bool is_finite =
        std::isfinite(signal.now.left_out_error + signal.now.v1 + step.energy + step.variance);
    bool converged = is_finite && (tol_ == 0 ? is_last : has_settled(step));
    if (converged) signal.answer.zeros = prior_step.summarise_zeros(signal.now);
    if (converged && growth_has_paid(signal) && may_miss_small_entries(job_, signal) && !is_last) {
      before_growth_ = signal.now;
      add_slab(signal);
      converged = false;
      steps_ = steps_without_gain_ = 0;
      least_step_energy_ = HUGE_VAL;
    }
    steps_without_gain_ =
        is_improving_ || step.energy < least_step_energy_ ? 0 : steps_without_gain_ + 1;
    const bool yields = job_.settings.yields_to_coherence && signal.answer.iterations == 1 &&
                        ColumnsInUse<T>(job_, signal.now.mean).worst_inflation() > kWrongInflation;
    const bool is_lost =
        !is_finite || yields ||
        (tol_ > 0 && (steps_without_gain_ * (1 - damping_) > kPatience ||
                      signal.now.left_out_error > kDivergence * best_.left_out_error));
    if (!converged && !is_last && !is_lost) {
      adapt_damping(step);
      return false;
    }
    if (!converged) {
      signal.answer.zeros = {};
      if (!(is_finite && is_improving_)) std::swap(signal.now, best_);
    }
    if (!growth_has_paid(signal)) {
      signal.now = *before_growth_;
      converged = true;
    }
    signal.answer.converged = converged;
    signal.answer.has_yielded = yields;
    prior_step.finish(signal);
    return signal.finished = true;
  }

 private:
  /// Sums over the unknowns.
  struct Step {
    double energy;     ///< Of the change in the estimate
    double alignment;  ///< Its inner product with the change before
    double estimate_energy;
    double variance;
  };

  /// Whether the last slab that the prior gained predicts better than chance would make it.
  bool growth_has_paid(const Messages<T>& signal) const {
    return !before_growth_ ||
           std::log(before_growth_->left_out_error / signal.now.left_out_error) >
               kSignificant * kSignificant / static_cast<double>(job_.a.rows() * job_.layout.parts);
  }

  Step measure(const Iterate<T>& now) {
    Wide<T> energy = 0, alignment = 0, estimate_energy = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> mean = at.only(at(now.mean));
      const Wide<T> change = mean - at.only(at(last_mean_));
      energy = mul_add(change, change, energy);
      alignment = mul_add(change, at(last_step_), alignment);
      estimate_energy = mul_add(mean, mean, estimate_energy);
      at.put(last_mean_, mean);
      at.put(last_step_, change);
    }
    return {total(energy), total(alignment), total(estimate_energy),
            now.mean_variance * static_cast<double>(job_.columns())};
  }

  /// Steps that shrink geometrically say how far there is still to go. The variance must have
  /// settled too, since one that lags behind makes any step look small.
  bool has_settled(const Step& step) {
    const double drift =
        std::abs(step.variance - std::exchange(variance_, step.variance)) / (1 - damping_);
    if (++steps_ < 3) return false;
    const double rounding = kLeastNoise<T> * step.estimate_energy;
    const double ratio = std::clamp(std::sqrt(step.energy / (step_energy_ + 1e-300)),
                                    std::max(0.25, damping_), 0.95);
    const double to_go = step.energy * std::pow(ratio / (1 - ratio), 2);
    // A poor estimate may be crossing a plateau, and EP's variances settle one by one.
    const bool wary = step.variance > 3 * kImprecise * step.estimate_energy ||
                      job_.settings.solver == Solver::kEp;
    return (step.energy <= rounding || to_go <= (wary ? kDefaultTol : 1) * tol_ * step.variance) &&
           drift <= std::sqrt(tol_) * step.variance + rounding;
  }

  /// Damps more while the estimate swings back and forth without calming down, and less after.
  void adapt_damping(const Step& step) {
    const double before = std::exchange(step_energy_, step.energy);
    least_step_energy_ = std::min(least_step_energy_, step.energy);
    if (job_.options.damping) return;
    const bool swings =
        (step.alignment < -0.3 * std::sqrt(step.energy * before) && step.energy > 0.5 * before) ||
        step.energy > 4 * before;
    damping_ = swings ? std::min(1 - 0.65 * (1 - damping_), 0.9)
                      : std::max(0.9 * damping_, job_.settings.least_damping);
  }

  const Job<T>& job_;
  double tol_;
  Iterate<T> best_;
  bool is_improving_ = true;
  std::optional<Iterate<T>> before_growth_;
  Padded<T> last_mean_, last_step_;
  double step_energy_ = 0;
  double least_step_energy_ = 0;
  double variance_ = 0;
  double damping_ = 0;
  int steps_ = 0;  ///< Since the prior last grew
  int steps_without_gain_ = 0;
};

UNMIX_KERNEL_END
