// VAMP's linear step (Rangan, Schniter and Fletcher 2019).
#pragma once

#include "model/extrinsic.h"
#include "recover/residual_solver.h"

UNMIX_KERNEL_BEGIN

template <class T>
class VampStep final : public LinearStep<T> {
  using LinearStep<T>::job_;
  using M = Messages<T>;

 public:
  explicit VampStep(const Job<T>& job)
      : LinearStep<T>(job),
        form_(*job.spectral),
        solver_(job),
        rows_(form_.map->rows),
        missing_rows_(static_cast<double>(job.rows() - rows_)) {}

  double row_energy() const override { return form_.typical_energy; }

  void measure(Flight<T> signals) override {
    LinearStep<T>::measure(signals);
    set_target(signals, &M::y);
    for (M* signal : signals) {
      signal->fitted.fill(0);
      signal->v2 = signal->power;
      fit_v2(*signal);
      signal->power = signal->v2;
    }
  }

  void run(Flight<T> signals) override {
    update_fitted(signals);
    if (job_.options.quantiser) {
      requantise(signals);
    } else {
      for (M* signal : signals) {
        if (signal->step == 0 && job_.problem.x0) start_warm(*signal);
        signal->target_noise = signal->noise_now;
      }
    }
    solver_.iterate(signals);
    for (M* signal : signals) weigh_residual(*signal);
    form_.map->adjoint(rows_of<T>(signals, &M::dual), rows_of<T>(signals, &M::r1), job_.products);
    for (M* signal : signals) correct(*signal);
  }

  void feed_back(M& signal) override {
    const double kept = signal.damping;
    const Extrinsic extrinsic(signal.mean_variance, signal.v1);
    const double weight = (1 - kept) * extrinsic.boost;
    // A r1 is known, so the next A r2 needs only A times the mean, which is nearly sparse. A
    // steep slope would amplify the rounding in that recursion.
    const bool sparse = form_.rotation && !job_.options.quantiser &&
                        signal.prior_now.is_bernoulli_gaussian() && extrinsic.slope < 0.4;
    const double negligible = sparse ? this->negligible(signal) : 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> mean = select(abs(at(signal.mean)) > negligible, at(signal.mean) * weight, 0);
      const Wide<T> r2 =
          mul_add(at(signal.r2), kept, mul_sub(at(signal.r1), weight * extrinsic.slope, mean));
      at.put(signal.r2, r2);
      at.put(signal.r1, sparse ? mean : r2);
    }
    if (!sparse) signal.fitted.fill(0);
    for (const auto at : sweep<T>(sparse ? rows_ : 0)) {
      const Wide<T> fitted_r1 =
          mul_add(at(form_.row_energy) * at(signal.dual), 1 / signal.gain, at(signal.fitted));
      at.put(signal.fitted, mul_sub(fitted_r1, weight * extrinsic.slope, at(signal.fitted) * kept));
    }
    signal.v2 =
        std::pow(kept * std::sqrt(signal.v2) + (1 - kept) * std::sqrt(extrinsic.variance), 2);
  }

 private:
  /// Completes A r2. `feed_back` leaves in `r1` the part of r2 that is still to be multiplied.
  void update_fitted(Flight<T> signals) const {
    for (M* signal : signals) {
      if (signal->step > 0) continue;
      signal->r1 = signal->r2;
      signal->fitted.fill(0);
    }
    form_.map->forward(rows_of<T>(signals, &M::r1), rows_of<T>(signals, &M::dual),
                       {.maybe_sparse = true, .threads = job_.products.threads});
    for (M* signal : signals) combine<T>(1, signal->fitted, 1, signal->dual, rows_, signal->fitted);
  }

  /// Rotates measurements to the rows of the map, noting what lies outside them.
  void set_target(Flight<T> signals, Padded<T> M::*measurements) const {
    const auto given = rows_of<T>(signals, measurements);
    const auto targets = rows_of<T>(signals, &M::target);
    if (!form_.rotation) {
      for (M* signal : signals) signal->target = signal->*measurements;
      return;
    }
    form_.rotation->forward(given, targets, job_.products);
    if (missing_rows_ == 0) return;
    form_.rotation->adjoint(targets, rows_of<T>(signals, &M::dual), job_.products);
    for (M* signal : signals) {
      combine<T>(1, signal->*measurements, -1, signal->dual, job_.rows(), signal->dual);
      signal->unexplained = dot<T>(signal->dual, signal->dual, job_.rows());
    }
  }

  /// Moves v2 towards the value under which the residual is likeliest, so that no one strong
  /// direction, such as the mean of a matrix of 0s and 1s, decides it.
  void fit_v2(M& signal) const {
    for (int round = 0; solver_.is_diagonal() && round < 2; ++round) {
      signal.v2 = std::max(signal.v2, 1e-16);
      const double soft = signal.v2 * form_.typical_energy;
      const Traces traces = solver_.weigh(signal, soft);
      signal.v2 *= std::max(
          solver_.seen_by_columns(signal.dual) / (traces.gain - soft * traces.noise_gain), 1e-12);
    }
  }

  /// The residual of x0 bounds both its error and the noise.
  void start_warm(M& signal) const {
    fit_v2(signal);
    if (!signal.given_noise)
      signal.noise_now =
          std::clamp(signal.v2 * form_.typical_energy, signal.least_noise, signal.noise_now);
  }

  /// Sets `dual`, the gain and v1, after EM on the noise.
  void weigh_residual(M& signal) const {
    Traces traces = solver_.weigh(signal, signal.target_noise);
    const int rounds = job_.options.quantiser                         ? 0
                       : solver_.is_diagonal() && !signal.given_noise ? 2
                                                                      : 1;
    for (int round = 0; round < rounds; ++round) {
      const double noise = signal.noise_now;
      this->learn_noise(
          signal, dot<T>(signal.dual, signal.dual, rows_) + signal.unexplained / (noise * noise),
          traces.weight + missing_rows_ / noise);
      if (solver_.is_diagonal() && signal.noise_now != noise)
        traces = solver_.weigh(signal, signal.target_noise = signal.noise_now);
    }
    signal.gain = traces.gain / static_cast<double>(job_.columns());
    // Where A has full column rank the difference is lost in rounding, and the noise is all of v1.
    const double difference = 1 / signal.gain - signal.v2;
    signal.v1 = std::max(difference > 1e-5 * signal.v2 ? difference : 0,
                         signal.target_noise * traces.noise_gain / (traces.gain * signal.gain));
  }

  /// r1 = r2 + A'dual / gain.
  void correct(M& signal) const {
    Wide<T> energy = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const Wide<T> correction = at(signal.r1) * (1 / signal.gain);
      energy += at.only(correction * correction);
      at.put(signal.r1, at(signal.r2) + correction);
    }
    signal.misfit = total(energy) * signal.gain / static_cast<double>(job_.columns());
  }

  /// The generalised form: predicts z = Ax without the last pseudo-measurement, and makes a new
  /// one from that prediction and the quantiser's cells.
  void requantise(Flight<T> signals) {
    std::vector<M*> started;
    std::ranges::copy_if(signals, std::back_inserter(started),
                         [](const M* signal) { return signal->step > 0; });
    solver_.iterate(started);
    std::vector<double> kept_shares;
    for (M* signal : signals) kept_shares.push_back(estimate_z(*signal));
    if (form_.rotation)
      form_.rotation->adjoint(rows_of<T>(signals, &M::dual), rows_of<T>(signals, &M::predicted),
                              job_.products);
    for (std::size_t i = 0; i < signals.size(); ++i) {
      M& signal = *signals[i];
      const double share = kept_shares[i];
      combine<T>(1 / share, form_.rotation ? signal.predicted : signal.dual, 1 - 1 / share,
                 signal.pseudo, job_.rows(), signal.predicted);
      const double curvature = this->observe(signal, signal.pseudo);
      combine<T>(1, signal.predicted, 1 / curvature, signal.pseudo, job_.rows(), signal.pseudo);
      signal.target_noise =
          std::max(1 / curvature - signal.predicted_variance, 1e-5 * signal.predicted_variance);
    }
    set_target(signals, &M::pseudo);
  }

  /// Leaves the posterior mean of z in `dual`, and returns the share of it not due to `pseudo`.
  double estimate_z(M& signal) {
    const auto rows = static_cast<double>(job_.rows());
    if (signal.step == 0) {
      signal.predicted = signal.pseudo = Padded<T>(job_.rows());
      signal.dual = signal.fitted;
      signal.predicted_variance = signal.v2 * static_cast<double>(job_.columns()) / rows;
      return 1;
    }
    const double share = std::min(
        (signal.target_noise * solver_.weigh(signal, signal.target_noise).weight + missing_rows_) /
            rows,
        1 - 1e-6);
    combine<T>(1, signal.target, -signal.target_noise, signal.dual, rows_, signal.dual);
    signal.predicted_variance = signal.target_noise * (1 - share) / share;
    return share;
  }

  const SpectralForm<T>& form_;
  ResidualSolver<T> solver_;
  std::size_t rows_;
  double missing_rows_;  ///< Of y, those outside the range of A
};

UNMIX_KERNEL_END
