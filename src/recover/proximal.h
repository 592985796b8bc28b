// ISTA, FISTA and TwIST, for |y - Ax|^2 / 2 + lam |x|_1.
#pragma once

#include "model/soft_threshold.h"
#include "recover/linear_step.h"

UNMIX_KERNEL_BEGIN

using namespace recovery;

/// The residual and gradient are kept at the iterates, not at the extrapolated point, where they
/// follow by linearity. That makes the duality gap and the test of the step length free.
template <class T>
struct Descent : Signal<T> {
  explicit Descent(const Job<T>& job)
      : Signal<T>(job.rows(), job.columns()),
        last_x(job.columns()),
        trial(job.columns()),
        gradient(job.columns()),
        last_gradient(job.columns()),
        residual(job.rows()),
        last_residual(job.rows()),
        trial_residual(job.rows()) {}

  Padded<T> last_x, trial;
  Padded<T> gradient, last_gradient;  ///< A' residual, which points downhill
  Padded<T> residual, last_residual, trial_residual;

  struct Sums {
    double l1 = 0;
    double active = 0;
    double residual = 0;  ///< Its energy
    double move = 0;      ///< The energy of the step from the extrapolated point
    double uphill = 0;    ///< Positive when momentum opposes the step
  };
  Sums sums, trial_sums;
  double curvature = 0;  ///< 1 / the step length
  double momentum = 0;
  double age = 1;  ///< FISTA's t; for TwIST, 1 asks for a plain step
  double least_lam = 0;
  double y_energy = 0;
};

template <class T>
class Proximal {
  using W = Wide<T>;

 public:
  using State = Descent<T>;
  using Signals = std::span<State* const>;

  explicit Proximal(const Job<T>& job)
      : job_(job),
        map_(*job.plain.map),
        parts_(job.prior.parts),
        lipschitz_(job.spectrum->largest() * (job.spectrum->is_flat() ? 1 : 1.01)),
        column_norm_(std::sqrt(job.spectrum->share_without_outliers())),
        max_iter_(job.options.max_iter.value_or(20'000)),
        has_twins_(!job.a.is_coherent() && job.a.template has_twins<T>(parts_)),
        tol_(job.options.tol.value_or(job.options.lam || has_twins_ ? 1e-4 : 0.05)),
        adapts_step_(!job.options.textbook && job.solver == Solver::kFista &&
                     !job.spectrum->is_flat()) {}

  void start(Signals signals) const {
    for (State* signal : signals) {
      if (!job_.problem.x0) signal->x.fill(0);
      signal->trial = signal->x;
      signal->trial_sums = {};
      signal->y_energy = dot<T>(signal->y, signal->y, job_.rows());
      signal->curvature = lipschitz_;
      signal->momentum = 0;
      signal->age = 1;
    }
    evaluate(signals);
    for (State* signal : signals) accept(*signal);
    differentiate(signals);
    for (State* signal : signals) {
      signal->last_gradient = signal->gradient;
      signal->last_residual = signal->residual;
      const double steepest = steepest_slope(*signal);
      signal->least_lam = 100 * std::numeric_limits<T>::epsilon() *
                          std::sqrt(signal->y_energy / static_cast<double>(job_.rows()));
      signal->lam =
          std::max(wanted_lam(*signal),
                   job_.options.textbook ? 0 : std::min(steepest / 2, balanced_lam(*signal)));
    }
  }

  void iterate(Signals signals) const {
    for (State* signal : signals) propose(*signal);
    evaluate(signals);
    std::vector<State*> moved;
    for (State* signal : signals) {
      ++signal->iterations;
      if (!improves(*signal)) continue;
      accept(*signal);
      update_momentum(*signal);
      moved.push_back(signal);
    }
    differentiate(moved);
    for (State* signal : signals) judge(*signal);
  }

 private:
  /// A shrinkage step from the extrapolated point; for TwIST, mixed with the last two iterates.
  void propose(State& signal) const {
    // Bioucas-Dias and Figueiredo's weights, for eigenvalues from a thousandth of the largest.
    const double spread = (1 - 1e-3) / (1 + 1e-3);
    const double omega = 2 / (1 + std::sqrt(1 - spread * spread));
    const double psi = 2 * omega / (1 + 1e-3);
    const bool two_step = job_.solver == Solver::kTwist && signal.age > 1;
    const Lane<T> momentum = signal.momentum;
    W l1 = 0, active = 0, move = 0, uphill = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const W x = at.only(at(signal.x));
      const W last = at.only(at(signal.last_x));
      const W point = mul_add(x - last, momentum, x);
      const W slope = at.only(
          mul_add(at(signal.gradient) - at(signal.last_gradient), momentum, at(signal.gradient)));
      Shrunk<W> next(mul_add(slope, 1 / signal.curvature, point), signal.lam / signal.curvature,
                     parts_);
      if (two_step) {
        const W mixed = mul_add(next.value, psi, mul_add(x, omega - psi, last * (1 - omega)));
        next.value = select(abs(mixed) > 1e-20, mixed, 0);
        next.size = sqrt(sum_of_parts(next.value * next.value, parts_));
      }
      at.put(signal.trial, next.value);
      l1 += next.size;
      active += next.slope;
      move = mul_add(point - next.value, point - next.value, move);
      uphill = mul_add(point - next.value, next.value - x, uphill);
    }
    signal.trial_sums = {total(l1) / static_cast<double>(parts_), total(active), 0, total(move),
                         total(uphill)};
  }

  void evaluate(Signals signals) const {
    ProductOptions sparse = job_.products;
    sparse.maybe_sparse = true;
    map_.forward(rows_of<T>(signals, &State::trial), rows_of<T>(signals, &State::trial_residual),
                 sparse);
    for (State* signal : signals) {
      combine<T>(1, signal->y, -1, signal->trial_residual, job_.rows(), signal->trial_residual);
      signal->trial_sums.residual =
          dot<T>(signal->trial_residual, signal->trial_residual, job_.rows());
    }
  }

  void differentiate(Signals signals) const {
    map_.adjoint(rows_of<T>(signals, &State::residual), rows_of<T>(signals, &State::gradient),
                 job_.products);
  }

  static double objective(const typename State::Sums& sums, double lam) {
    return sums.residual / 2 + lam * sums.l1;
  }

  /// Along sparse directions A is far gentler than its norm, so FISTA's step follows the curvature
  /// that it meets, and is retaken where that was more than assumed.
  bool improves(State& signal) const {
    if (job_.solver == Solver::kTwist && signal.age > 1 &&
        objective(signal.trial_sums, signal.lam) > objective(signal.sums, signal.lam)) {
      signal.age = 1;
      return false;
    }
    if (!adapts_step_) return true;
    W energy = 0;
    for (const auto at : sweep<T>(job_.rows())) {
      const W change = at.only(mul_add(at(signal.residual) - at(signal.last_residual),
                                       signal.momentum, at(signal.residual)) -
                               at(signal.trial_residual));
      energy = mul_add(change, change, energy);
    }
    const double met = std::min(total(energy) / (signal.trial_sums.move + 1e-300), lipschitz_);
    const bool held = met <= signal.curvature;
    signal.curvature = std::clamp(held ? std::max(0.95 * signal.curvature, 1.1 * met) : 1.3 * met,
                                  1e-9 * lipschitz_, lipschitz_);
    return held;
  }

  static void accept(State& signal) {
    std::swap(signal.last_x, signal.x);
    std::swap(signal.x, signal.trial);
    std::swap(signal.last_residual, signal.residual);
    std::swap(signal.residual, signal.trial_residual);
    std::swap(signal.last_gradient, signal.gradient);
    signal.sums = signal.trial_sums;
  }

  /// FISTA restarts when its momentum points uphill (O'Donoghue and Candes 2015).
  void update_momentum(State& signal) const {
    const double age = job_.solver == Solver::kFista && signal.sums.uphill > 0 ? 1 : signal.age;
    signal.age = (1 + std::sqrt(1 + 4 * age * age)) / 2;
    signal.momentum = job_.solver == Solver::kFista ? (age - 1) / signal.age : 0;
  }

  double steepest_slope(const State& signal) const {
    W peak = 0;
    for (const auto at : sweep<T>(job_.columns()))
      peak = max(peak, at.only(sum_of_parts(at(signal.gradient) * at(signal.gradient), parts_)));
    return std::sqrt(largest(peak));
  }

  double wanted_lam(const State& signal) const {
    return job_.options.lam ? *job_.options.lam / (signal.unit * job_.plain.gain * job_.plain.gain)
                            : balanced_lam(signal);
  }

  /// The lam at which soft-threshold AMP would leave this residual, with a minimax threshold.
  double balanced_lam(const State& signal) const {
    const auto rows = static_cast<double>(job_.rows());
    const double alpha =
        std::sqrt(std::max(1.2, 1.3 * std::log(static_cast<double>(job_.columns()) / rows)));
    return std::max(
        alpha * column_norm_ * std::sqrt(signal.sums.residual / rows * static_cast<double>(parts_)),
        signal.least_lam);
  }

  void judge(State& signal) const {
    // The better conditioned the problem, the faster the iterate can follow a falling lam.
    const double continuation = job_.a.is_coherent() ? 0.4 : 0.85;
    const double wanted = wanted_lam(signal);
    const double shrinkage = std::min(1.0, signal.lam / (steepest_slope(signal) + 1e-300));
    const double dual = shrinkage * (dot<T>(signal.residual, signal.y, job_.rows()) -
                                     shrinkage * signal.sums.residual / 2);
    signal.objective = objective(signal.sums, signal.lam);
    signal.gap = std::max(signal.objective - dual, 0.0);
    const double rounding = 4 * std::numeric_limits<T>::epsilon() * signal.y_energy;
    // With a non-zero for nearly each measurement, a lower lam would only fit the noise, and then
    // ask for a lower one still.
    const bool saturated =
        !job_.options.lam && signal.sums.active > 0.85 * static_cast<double>(job_.rows());
    const bool arrived =
        saturated || std::abs(signal.lam - wanted) <= (job_.options.lam ? 0 : 0.01 * wanted);
    const bool solved = tol_ > 0 && arrived && signal.gap <= tol_ * signal.objective + rounding;
    if (!solved && signal.iterations < max_iter_ && std::isfinite(signal.objective)) {
      if (!saturated) signal.lam = std::max(wanted, continuation * signal.lam);
      return;
    }
    signal.finished = true;
    if (!solved && !(tol_ == 0 && std::isfinite(signal.objective)))
      signal.status = Status::kNotConverged;
    estimate_error(signal);
  }

  /// A Lasso solution is a fixed point of AMP, which gives its error: that of the pseudo-data on
  /// each non-zero element, and the shrinkage.
  void estimate_error(State& signal) const {
    const auto rows = static_cast<double>(job_.rows());
    const double spare = std::max(1 - signal.sums.active / rows, 0.05);
    const double variance = signal.sums.residual / (rows * spare * spare);
    const double error = variance + std::pow(signal.lam / spare, 2) / static_cast<double>(parts_);
    for (const auto at : sweep<T>(job_.columns())) {
      at.put(signal.var, select(sum_of_parts(abs(at(signal.x)), parts_) > 0, error / 2, 0));
    }
    if (job_.a.is_coherent() || has_twins_) signal.var.fill(NAN);
    signal.noise = signal.given_noise.value_or(variance * spare);
  }

  const Job<T>& job_;
  const LinearMap<T>& map_;
  std::size_t parts_;
  double lipschitz_;
  double column_norm_;  ///< Without what all columns share, such as a mean
  int max_iter_;
  bool has_twins_;  ///< Then a small gap can hide a smeared x
  double tol_;
  bool adapts_step_;
};

UNMIX_KERNEL_END
