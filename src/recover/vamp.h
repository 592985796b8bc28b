// Vector approximate message passing (Rangan, Schniter and Fletcher 2019). The belief (r2, v2)
// starts at the prior's moments:
//
//   D  = (v2 AA' + noise)^-1,   d = D (y - A r2)                      (1)
//   noise *= |d|^2 / tr D,  unless it is given                        (2)
//   r1 = r2 + N A'd / tr A'DA,   v1 = N / tr A'DA - v2                (3)
//   x, var = the posterior moments given r1 and v1                    (4)
//   a  = mean(var) / v1,  r2 = (x - a r1) / (1 - a),  v2 = v1 a / (1 - a),  damped     (5)
//
// The rows of A are rotated to make D diagonal, where that can be done. Under a quantiser, y and
// the noise in Eq. 1 are a pseudo-measurement, made afresh in each iteration:
//
//   p, V = the mean and variance of Ax without the last pseudo-measurement             (6)
//   s = d ln p(y | p) / dp,  c = mean(-ds / dp),   y := p + s / c,  noise := 1 / c - V (7)
#pragma once

#include "recover/conjugate_gradients.h"
#include "recover/stopping.h"
#include "steps/extrinsic.h"
#include "steps/linear_mmse.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Vamp {
 public:
  /// Vectors of measurements are rotated, except for the pseudo-measurement.
  struct State : Messages<T> {
    explicit State(const Job<T>& job)
        : Messages<T>(job),
          convergence(job),
          r2(job.columns()),
          pending(job.columns()),
          target(job.rows()),
          fitted(job.rows()),
          residual(job.rows()),
          d(job.rows()),
          pseudo(job.likelihood.is_additive() ? 0 : job.rows()),
          p(pseudo) {}

    Convergence<T> convergence;
    Padded<T> r2;
    double v2 = 0;
    Padded<T> pending;  ///< The part of r2 that `fitted` does not yet include
    Padded<T> target;   ///< The y of Eq. 1
    double target_noise = 0;
    double unexplained = 0;  ///< The energy of the target outside the range of A
    Padded<T> fitted;        ///< A r2
    Padded<T> residual, d;
    LinearMmse traces;
    Padded<T> pseudo, p;
  };
  using Signals = std::span<State* const>;

  explicit Vamp(const Job<T>& job)
      : job_(job),
        form_(job.a.template spectral<T>(job.layout.parts).for_snapshots(job.layout.snapshots)),
        prior_step_(job, job.a.column_scale()),
        rows_(form_.map->rows),
        missing_rows_(static_cast<double>(job.rows() - rows_)),
        unknowns_(static_cast<double>(job.columns())) {}

  void start(Signals signals) {
    set_target(signals, &State::y);
    for (State* signal : signals) {
      signal->residual = signal->target;
      signal->v2 = dot<T>(signal->y, signal->y, job_.rows()) / unknowns_;
      fit_v2(*signal);
      signal->power = std::max(signal->v2, kLeastPower);
      signal->noise.start(*signal, signal->power * form_.typical_energy);
      prior_step_.start(*signal);
      signal->convergence.start(*signal);
      signal->pending = signal->r2 = signal->now.mean;
      signal->v2 = signal->now.mean_variance;
      signal->fitted.fill(0);
    }
  }

  void iterate(Signals signals) {
    complete_fit(signals);
    if (job_.likelihood.is_additive()) {
      for (State* signal : signals) use_measurements(*signal);
    } else {
      make_pseudo_measurements(signals);  // Eqs. 6 and 7
    }
    weigh_residuals(signals);  // Eq. 1
    for (State* signal : signals) {
      if (job_.likelihood.is_additive()) learn_noise(*signal);  // Eq. 2
    }
    make_pseudo_data(signals);  // Eq. 3
    prior_step_.run(signals);   // Eq. 4
    for (State* signal : signals) {
      if (!signal->convergence.ends(*signal, prior_step_)) feed_back(*signal);  // Eq. 5
    }
  }

 private:
  bool is_diagonal() const { return !form_.row_energy.empty(); }

  void complete_fit(Signals signals) const {
    form_.map->forward(rows_of(signals, &State::pending), rows_of(signals, &State::d),
                       job_.sparse_products());
    for (State* signal : signals)
      combine<T>(1, signal->fitted, 1, signal->d, rows_, signal->fitted);
  }

  void use_measurements(State& signal) const {
    if (signal.answer.iterations == 0 && !signal.x0.empty()) {
      // The residual of x0 bounds both its error and the noise.
      combine<T>(1, signal.target, -1, signal.fitted, rows_, signal.residual);
      fit_v2(signal);
      signal.noise.propose(std::min(signal.v2 * form_.typical_energy, signal.noise.variance));
    }
    signal.target_noise = signal.noise.variance;
  }

  LinearMmse weigh_diagonally(State& signal, double noise) const {
    return weigh_residual<T>(form_.row_energy, rows_, signal.v2, noise, signal.residual, signal.d);
  }

  void weigh_residuals(Signals signals) const {
    std::vector<ShiftedSystem<T>> systems;
    for (State* signal : signals) {
      combine<T>(1, signal->target, -1, signal->fitted, rows_, signal->residual);
      if (is_diagonal()) {
        signal->traces = weigh_diagonally(*signal, signal->target_noise);
      } else {
        signal->traces = weigh_spectrum(form_.spectrum, signal->v2, signal->target_noise);
        systems.push_back({signal->v2, signal->target_noise, signal->residual, signal->d});
      }
    }
    solve_by_conjugate_gradients<T>(*form_.map, systems, job_.products);
  }

  /// Where D is diagonal, weighing again costs little, so EM takes two steps.
  void learn_noise(State& signal) const {
    double energy = 0;
    double weight = 0;
    for (int round = 0; round < (is_diagonal() && !signal.noise.is_given ? 2 : 1); ++round) {
      const double noise = signal.traces.noise;
      energy = dot<T>(signal.d, signal.d, rows_) + signal.unexplained / (noise * noise);
      weight = signal.traces.weight + missing_rows_ / noise;
      if (signal.answer.iterations == 0) break;  // The start says little of the noise
      signal.noise.learn(energy, weight);
      if (is_diagonal() && signal.noise.variance != noise)
        signal.traces = weigh_diagonally(signal, signal.noise.variance);
    }
    // This is generalised cross-validation.
    signal.convergence.score_iterate(signal,
                                     energy / weight * static_cast<double>(job_.rows()) / weight);
  }

  void make_pseudo_data(Signals signals) const {
    // The rounding of a coarse product is magnified by the range of the singular values.
    const bool may_be_coarse = !job_.settings.tol && form_.energy_range < 1e5;
    form_.map->adjoint(rows_of(signals, &State::d), rows_of(signals, current(&Iterate<T>::r1)),
                       {.threads = job_.products.threads, .may_be_coarse = may_be_coarse});
    for (State* signal : signals) {
      Iterate<T>& now = signal->now;
      combine<T>(1, signal->r2, unknowns_ / signal->traces.gain, now.r1, job_.columns(), now.r1);
      now.v1 = signal->traces.error_variance(unknowns_);
    }
  }

  void feed_back(State& signal) const {
    const Iterate<T>& now = signal.now;
    const double kept = signal.convergence.damping();
    const Extrinsic extrinsic(now.mean_variance, now.v1);
    const double weight = (1 - kept) * extrinsic.boost;
    // A r1 is known, so the next A r2 needs only A times the mean, which is nearly sparse. A
    // steep slope would amplify the rounding in that recursion.
    const double negligible =
        form_.rotation && extrinsic.slope < 0.4 ? prior_step_.negligible(now) : 0;
    const bool sparse = negligible > 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> mean = select(abs(at(now.mean)) > negligible, at(now.mean) * weight, 0);
      const Wide<T> r2 =
          mul_add(at(signal.r2), kept, neg_mul_add(at(now.r1), weight * extrinsic.slope, mean));
      at.put(signal.r2, r2);
      at.put(signal.pending, sparse ? mean : r2);
    }
    if (!sparse) signal.fitted.fill(0);
    for (const auto at : sweep<T>(sparse ? rows_ : 0)) {
      const Wide<T> fitted_r1 = mul_add(at(form_.row_energy) * at(signal.d),
                                        unknowns_ / signal.traces.gain, at(signal.fitted));
      at.put(signal.fitted,
             neg_mul_add(fitted_r1, weight * extrinsic.slope, at(signal.fitted) * kept));
    }
    signal.v2 =
        std::pow(kept * std::sqrt(signal.v2) + (1 - kept) * std::sqrt(extrinsic.variance), 2);
  }

  /// Rotates measurements to the rows of the map, noting what lies outside them.
  void set_target(Signals signals, Padded<T> State::*measurements) const {
    if (!form_.rotation) {
      for (State* signal : signals) signal->target = signal->*measurements;
      return;
    }
    const auto targets = rows_of(signals, &State::target);
    form_.rotation->forward(rows_of(signals, measurements), targets, job_.products);
    if (missing_rows_ == 0) return;
    form_.rotation->adjoint(targets, rows_of(signals, &State::d), job_.products);
    for (State* signal : signals) {
      combine<T>(1, signal->*measurements, -1, signal->d, job_.rows(), signal->d);
      signal->unexplained = dot<T>(signal->d, signal->d, job_.rows());
    }
  }

  /// Moves v2 towards the value under which the residual is likeliest, so that no one strong
  /// direction, such as the mean of a matrix of 0s and 1s, decides it.
  void fit_v2(State& signal) const {
    for (int round = 0; is_diagonal() && round < 2; ++round) {
      signal.v2 = std::max(signal.v2, kLeastPower);
      const LinearMmse traces = weigh_diagonally(signal, signal.v2 * form_.typical_energy);
      Wide<T> seen = 0;  // |A'd|^2
      for (const auto at : sweep<T>(rows_))
        seen += at.only(at(form_.row_energy) * at(signal.d) * at(signal.d));
      signal.v2 *= std::max(total(seen) / (traces.gain - traces.noise * traces.noise_gain), 1e-12);
    }
  }

  void make_pseudo_measurements(Signals signals) const {
    std::vector<State*> started;
    std::ranges::copy_if(signals, std::back_inserter(started),
                         [](const State* signal) { return signal->answer.iterations > 0; });
    weigh_residuals(started);
    std::vector<double> shares;
    for (State* signal : signals) shares.push_back(estimate_measurements(*signal));
    if (form_.rotation)
      form_.rotation->adjoint(rows_of(signals, &State::d), rows_of(signals, &State::p),
                              job_.products);
    for (std::size_t i = 0; i < signals.size(); ++i) {
      State& signal = *signals[i];
      const double share = shares[i];
      const bool is_first = signal.answer.iterations == 0;
      const double variance = is_first ? signal.v2 * unknowns_ / static_cast<double>(job_.rows())
                                       : signal.target_noise * (1 - share) / share;
      combine<T>(1 / share, form_.rotation ? signal.p : signal.d, 1 - 1 / share, signal.pseudo,
                 job_.rows(), signal.p);  // Eq. 6
      const Scores scores = job_.likelihood.score(
          signal.observed, signal.p, variance + signal.noise.variance, job_.rows(), signal.pseudo);
      combine<T>(1, signal.p, 1 / scores.curvature, signal.pseudo, job_.rows(),
                 signal.pseudo);  // Eq. 7
      signal.target_noise = std::max(1 / scores.curvature - variance, 1e-5 * variance);
      if (!is_first) signal.noise.learn(scores.energy, scores.curvature);
      signal.convergence.score_iterate(signal, scores.prediction_error);
    }
    set_target(signals, &State::pseudo);
  }

  /// Leaves the posterior mean of Ax in `d`, and returns the share of it not due to the target.
  double estimate_measurements(State& signal) const {
    if (signal.answer.iterations == 0) {
      signal.pseudo.fill(0);
      signal.d = signal.fitted;
      return 1;
    }
    combine<T>(1, signal.target, -signal.target_noise, signal.d, rows_, signal.d);
    return std::min((signal.target_noise * signal.traces.weight + missing_rows_) /
                        static_cast<double>(job_.rows()),
                    1 - 1e-6);
  }

  const Job<T>& job_;
  SpectralForm<T> form_;
  PriorStep<T> prior_step_;
  std::size_t rows_;
  double missing_rows_;  ///< Of y, those outside the range of A
  double unknowns_;
};

UNMIX_KERNEL_END
