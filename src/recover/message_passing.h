// The iteration that AMP, VAMP and EP share: when to damp, when to stop, and what to try next.
#pragma once

#include "recover/amp_step.h"
#include "recover/scalar_step.h"
#include "recover/vamp_step.h"

UNMIX_KERNEL_BEGIN

template <class T>
class MessagePassing {
 public:
  using State = Messages<T>;

  explicit MessagePassing(const Job<T>& job)
      : job_(job), scalar_(job), max_iter_(job.options.max_iter.value_or(200)), tol_(job.tol()) {
    if (job.solver == Solver::kAmp) {
      linear_ = std::make_unique<AmpStep<T>>(job);
    } else if (job.solver == Solver::kEp) {
      linear_ = make_ep_step(job);
    } else {
      linear_ = std::make_unique<VampStep<T>>(job);
    }
  }

  void start(Flight<T> signals) {
    linear_->measure(signals);
    for (State* signal : signals) {
      if (job_.problem.x0) signal->start = signal->x;
      signal->power = std::max(signal->power, 1e-16);
      signal->best_error = HUGE_VAL;
      signal->status = Status::kNotConverged;
      signal->attempt = 0;
      begin_attempt(*signal, false, job_.solver == Solver::kEp ? 0.2 : 0);
      keep(*signal);
    }
  }

  void iterate(Flight<T> signals) {
    linear_->run(signals);
    scalar_.run(signals);
    for (State* signal : signals) {
      if (!judge(*signal)) linear_->feed_back(*signal);
    }
  }

 private:
  /// Sums over the unknowns of the last iteration.
  struct Progress {
    double step = 0;       ///< The energy of the change in the estimate
    double alignment = 0;  ///< Its inner product with the change before
    double energy = 0;
    double variance = 0;
  };

  void begin_attempt(State& signal, bool richer, double damping) {
    signal.step = 0;
    signal.richer = richer;
    signal.damping = job_.options.damping.value_or(damping);
    signal.least_noise = std::max(kLeastNoise<T> * signal.power * linear_->row_energy(),
                                  1e-17 * (kIsSingle<Lane<T>> ? 1 : 1e-30));
    signal.noise_now =
        std::max(signal.given_noise.value_or(signal.power * linear_->row_energy() / 100),
                 signal.least_noise);
    scalar_.start(signal);
    signal.last_mean = signal.mean;
    signal.last_step.fill(0);
    signal.last_step_energy = HUGE_VAL;
  }

  Progress measure_progress(State& signal) const {
    Wide<T> step = 0, alignment = 0, energy = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> mean = at.only(at(signal.mean));
      const Wide<T> change = mean - at.only(at(signal.last_mean));
      step = mul_add(change, change, step);
      alignment = mul_add(change, at(signal.last_step), alignment);
      energy = mul_add(mean, mean, energy);
      at.put(signal.last_mean, mean);
      at.put(signal.last_step, change);
    }
    return {total(step), total(alignment), total(energy),
            signal.mean_variance * static_cast<double>(job_.columns())};
  }

  /// Returns whether the attempt has ended.
  bool judge(State& signal) {
    // A residual this much above its prediction means that the variances cannot be believed.
    constexpr double kWorstMisfit = 10;
    const Progress now = measure_progress(signal);
    ++signal.step;
    ++signal.iterations;
    // The error of the pseudo-data as the residual shows it, which no prior can flatter.
    const double error = signal.v1 * std::max(signal.misfit, 1.0);
    const bool sane = std::isfinite(error + now.energy + now.variance);
    const bool last = signal.step == max_iter_;
    const bool still = tol_ == 0 ? last : is_still(signal, now);
    const bool settled = sane && still && signal.misfit < kWorstMisfit;

    const double rank = error * (settled ? 1 : 10) * (signal.richer ? 1.1 : 1);
    if (sane && rank <= signal.best_error) {
      signal.best_error = rank;
      signal.status = settled ? Status::kOk : Status::kNotConverged;
      keep(signal);
    }
    const bool diverged =
        !sane || (signal.step > 10 && error > 1e3 * signal.best_error && signal.attempt == 0);
    if (!settled && !last && !diverged) {
      adapt_damping(signal, now);
      return false;
    }
    choose_next_attempt(signal, now);
    return true;
  }

  /// Steps that shrink geometrically say how far there is still to go. The variance must have
  /// settled too, since one that lags behind makes any step look small.
  bool is_still(State& signal, const Progress& now) const {
    const double before = std::exchange(signal.last_variance, now.variance);
    if (signal.step < 3) return false;
    const double rounding = kLeastNoise<T> * now.energy;
    const double ratio = std::clamp(std::sqrt(now.step / (signal.last_step_energy + 1e-300)),
                                    std::max(0.25, signal.damping), 0.95);
    const double to_go = now.step * std::pow(ratio / (1 - ratio), 2);
    // A poor estimate may be crossing a plateau, and EP's variances settle one by one.
    const bool wary = now.variance > 0.03 * now.energy || job_.solver == Solver::kEp;
    const double drift = std::abs(now.variance - before) / (1 - signal.damping);
    return (now.step <= rounding || to_go <= (wary ? 0.05 : 1) * tol_ * now.variance) &&
           drift <= std::sqrt(tol_) * now.variance + rounding;
  }

  void keep(State& signal) const {
    signal.x = signal.mean;
    signal.var = signal.variance;
    signal.noise =
        job_.proposes ? signal.proposed_noise : signal.given_noise.value_or(signal.noise_now);
    signal.prior = signal.prior_now;
  }

  /// Damps more while the estimate swings back and forth without calming down, and less after.
  void adapt_damping(State& signal, const Progress& now) const {
    const double before = std::exchange(signal.last_step_energy, now.step);
    if (job_.options.damping) return;
    const bool swings =
        (now.alignment < -0.3 * std::sqrt(now.step * before) && now.step > 0.5 * before) ||
        now.step > 4 * before;
    const double least = signal.attempt == kLastAttempt ? 0.6
                         : job_.solver == Solver::kEp   ? 0.2
                                                        : 0;
    signal.damping = swings ? std::min(1 - 0.65 * (1 - signal.damping), 0.9)
                            : std::max(0.9 * signal.damping, least);
  }

  void choose_next_attempt(State& signal, const Progress& now) {
    const bool may_retry = job_.options.method == RecoverMethod::kAuto && !job_.proposes;
    const bool may_enrich = may_retry && signal.attempt == 0 && !job_.options.prior;
    if (may_enrich && (signal.status != Status::kOk || sparsity_falls_short(signal, now))) {
      signal.attempt = 1;
      begin_attempt(signal, true, 0.2);
    } else if (may_retry && signal.status != Status::kOk && signal.attempt < kLastAttempt) {
      signal.attempt = kLastAttempt;
      begin_attempt(signal, signal.prior.list.size() > 2 && !job_.options.prior, 0.7);
    } else {
      signal.finished = true;
      if (job_.solver == Solver::kAmp) vet_amp(signal);
    }
  }

  /// On the wrong matrix AMP can settle, sure of itself, on a poor answer. If it does not settle
  /// there, no iterate can be trusted to be better than the start.
  void vet_amp(State& signal) {
    if (job_.spectrum->suits_amp(job_.rows(), job_.columns())) return;
    if (std::exchange(signal.status, Status::kUnsuited) == Status::kOk) return;
    begin_attempt(signal, false, 0);
    keep(signal);
  }

  /// Whether the answer is poor, or has so many non-zeros that it may be fitting anything.
  bool sparsity_falls_short(const State& signal, const Progress& now) const {
    const double non_zeros = signal.prior.list[1].weight * static_cast<double>(job_.columns());
    return now.variance > 0.01 * now.energy || non_zeros > 0.35 * static_cast<double>(job_.rows());
  }

  static constexpr int kLastAttempt = 2;

  const Job<T>& job_;
  std::unique_ptr<LinearStep<T>> linear_;
  ScalarStep<T> scalar_;
  int max_iter_;
  double tol_;
};

UNMIX_KERNEL_END
