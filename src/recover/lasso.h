// The objective that ISTA, FISTA and TwIST minimise within the bounds,
//
//   F(x) = |y - Ax|^2 / 2 + lam |x|_1,
//
// with its proximal step, the choice of lam, and the duality gap that stops them.
#pragma once

#include "model/soft_threshold.h"
#include "recover/columns_in_use.h"
#include "recover/lasso_posterior.h"

UNMIX_KERNEL_BEGIN

using namespace recovery;

/// A value of x. Its residual and gradient make the duality gap free, and follow by linearity at
/// any point extrapolated from two such.
template <class T>
struct LassoPoint {
  explicit LassoPoint(const Job<T>& job)
      : x(job.columns()), gradient(job.columns()), residual(job.rows()) {}

  double objective(double lam) const { return residual_energy / 2 + lam * l1; }

  Padded<T> x;
  Padded<T> gradient;  ///< A' residual, which points downhill
  Padded<T> residual;
  double residual_energy = 0;
  double l1 = 0;
  double active = 0;  ///< The summed slope of the threshold that gave x: its degrees of freedom
};

template <class T>
struct LassoState : Signal<T> {
  explicit LassoState(const Job<T>& job)
      : Signal<T>(job.rows(), job.columns()), now(job), trial(job) {}

  LassoPoint<T> now, trial;
  double lam = 0;
  double least_lam = 0;
  double y_energy = 0;
};

/// The proximal step of the penalty and the bounds, summing |x|_1 and the slope as it goes.
template <class T>
class Shrinkage {
  using W = Wide<T>;

 public:
  Shrinkage(const LassoState<T>& signal, double curvature, std::size_t parts)
      : step_(1 / curvature),
        threshold_(signal.lam / curvature),
        bounds_(signal.bounds),
        parts_(parts) {}

  /// soft(point + gradient / curvature, lam / curvature), moved into the bounds.
  HWY_INLINE Shrunk<W> from(const W& point, const W& gradient) const {
    Shrunk<W> next(mul_add(gradient, step_, point), threshold_, parts_);
    if (is_bounded_) {
      const W inside = clamp(next.value, bounds_.lower, bounds_.upper);
      next.slope = select(abs(inside - next.value) > 0, 0, next.slope);
      next.value = inside;
      next.size = abs(inside);
    }
    return next;
  }

  /// Replaces a step's value with another, which need not be within the bounds.
  HWY_INLINE void replace(Shrunk<W>& next, const W& value) const {
    next.value = clamp(select(abs(value) > 1e-20, value, 0), bounds_.lower, bounds_.upper);
    next.size = sqrt(sum_of_parts(next.value * next.value, parts_));
  }

  HWY_INLINE void put(const Stretch<T, W>& at, const Shrunk<W>& next, LassoPoint<T>& point) {
    at.put(point.x, next.value);
    l1_ += at.only(next.size);
    active_ += at.only(next.slope);
  }

  HWY_INLINE void finish(LassoPoint<T>& point) const {
    point.l1 = total(l1_) / static_cast<double>(parts_);
    point.active = total(active_);
  }

 private:
  Lane<T> step_, threshold_;
  Bounds bounds_;
  bool is_bounded_ = bounds_ != Bounds{};
  std::size_t parts_;
  W l1_ = 0, active_ = 0;
};

template <class T>
class Lasso {
  using W = Wide<T>;

 public:
  explicit Lasso(const Job<T>& job)
      : spectrum(job.a.template spectrum<T>(job.layout.parts)),
        lipschitz(spectrum.largest() * (spectrum.is_flat() ? 1 : 1.01)),
        job_(job),
        parts_(job.layout.parts),
        rows_(static_cast<double>(job.rows())),
        column_energy_(spectrum.share_without_outliers()) {}

  /// Sets `now` to x0 or 0, and lam to where it starts.
  template <class State>
  void start(std::span<State* const> signals) const {
    for (State* signal : signals) {
      signal->trial.x = signal->x0.empty() ? Padded<T>(job_.columns()) : signal->x0;
      signal->trial.l1 = signal->trial.active = 0;
      signal->y_energy = dot<T>(signal->y, signal->y, job_.rows());
      signal->least_lam =
          100 * std::numeric_limits<T>::epsilon() * std::sqrt(signal->y_energy / rows_);
    }
    evaluate_trials(signals);
    for (State* signal : signals) std::swap(signal->now, signal->trial);
    differentiate(signals);
    for (State* signal : signals) {
      const double high =
          std::min(steepest_slope(*signal, signal->bounds) / 2, balanced_lam(*signal));
      signal->lam = std::max(wanted_lam(*signal), job_.options.textbook ? 0 : high);
    }
  }

  /// Finds the residual of each trial.
  template <class State>
  void evaluate_trials(std::span<State* const> signals) const {
    job_.map->forward(rows_of(
                          signals, [](State & signal) -> auto& { return signal.trial.x; }),
                      rows_of(
                          signals, [](State & signal) -> auto& { return signal.trial.residual; }),
                      job_.sparse_products());
    for (State* signal : signals) {
      LassoPoint<T>& trial = signal->trial;
      combine<T>(1, signal->y, -1, trial.residual, job_.rows(), trial.residual);
      trial.residual_energy = dot<T>(trial.residual, trial.residual, job_.rows());
    }
  }

  /// Finds the gradient of each current point.
  template <class State>
  void differentiate(std::span<State* const> signals) const {
    job_.map->adjoint(rows_of(
                          signals, [](State & signal) -> auto& { return signal.now.residual; }),
                      rows_of(
                          signals, [](State & signal) -> auto& { return signal.now.gradient; }),
                      job_.products);
  }

  /// Counts an iteration, and either lowers lam or gives the signal its answer.
  void stop_or_continue(LassoState<T>& signal) const {
    Answer<T>& answer = signal.answer;
    const double wanted = wanted_lam(signal);
    answer.lam = signal.lam;
    answer.objective = signal.now.objective(signal.lam);
    answer.gap = std::max(answer.objective - dual_objective(signal, signal.bounds), 0.0);
    // A far bound magnifies the rounding of the gradient, but the minimum without it is no higher.
    if (signal.bounds != Bounds{})
      answer.gap = std::clamp(answer.objective - dual_objective(signal, {}), 0.0, answer.gap);
    // With a non-zero for nearly each measurement, a lower lam would only fit the noise, and then
    // ask for a lower one still.
    const bool saturated = !job_.options.lam && signal.now.active > 0.85 * rows_;
    const bool arrived =
        saturated || std::abs(signal.lam - wanted) <= (job_.options.lam ? 0 : 0.01 * wanted);
    const bool solved = arrived && gap_is_closed(signal);
    const bool is_finite = std::isfinite(answer.objective);
    if (++answer.iterations < job_.options.max_iter.value_or(20'000) && !solved && is_finite) {
      // The better conditioned the problem, the faster the iterate can follow a falling lam.
      const double continuation = job_.a.samples_transform_in_basis() ? 0.4 : 0.85;
      if (!saturated) signal.lam = std::max(wanted, continuation * signal.lam);
      return;
    }
    signal.finished = true;
    answer.converged = solved || (job_.settings.tol == 0.0 && is_finite);
    answer.x = signal.now.x;
    describe_lasso<T>(
        job_, {signal.now.gradient, signal.now.residual_energy, signal.now.active, column_energy_},
        answer);
  }

  const Spectrum& spectrum;
  const double lipschitz;  ///< Of the gradient

 private:
  bool gap_is_closed(const LassoState<T>& signal) const {
    const auto is_within = [&](double tol) {
      return signal.answer.gap <= tol * signal.answer.objective +
                                      4 * std::numeric_limits<T>::epsilon() * signal.y_energy;
    };
    constexpr double kTightTol = 1e-4;
    if (job_.settings.tol) return *job_.settings.tol > 0 && is_within(*job_.settings.tol);
    if (is_within(kTightTol)) return true;
    if (job_.options.lam || !is_within(kDefaultTol)) return false;
    // F is nearly flat between columns that are alike, so there a small gap can hide a smeared x.
    const double inflation = ColumnsInUse<T>(job_, signal.now.x, nullptr).worst_inflation();
    return inflation <= kDoubtfulInflation || is_within(kDefaultTol / (inflation * inflation));
  }

  /// The largest slope in a direction that no bound closes.
  double steepest_slope(const LassoState<T>& signal, const Bounds& bounds) const {
    const Lane<T> least = std::isinf(bounds.lower) ? -HUGE_VAL : 0;
    const Lane<T> most = std::isinf(bounds.upper) ? HUGE_VAL : 0;
    W peak = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      const W slope = clamp(at(signal.now.gradient), least, most);
      peak = max(peak, at.only(sum_of_parts(slope * slope, parts_)));
    }
    return std::sqrt(largest(peak));
  }

  /// At the residual, shrunk until it is feasible.
  double dual_objective(const LassoState<T>& signal, const Bounds& bounds) const {
    const double shrinkage = std::min(1.0, signal.lam / (steepest_slope(signal, bounds) + 1e-300));
    const double unbounded = shrinkage * (dot<T>(signal.now.residual, signal.y, job_.rows()) -
                                          shrinkage * signal.now.residual_energy / 2);
    if (bounds == Bounds{}) return unbounded;
    // The conjugate of the penalty is its best value at a bound, or at the point nearest to 0.
    const double nearest = std::clamp(0.0, bounds.lower, bounds.upper);
    W conjugate = 0;
    for (const auto at : sweep<T>(job_.columns())) {
      W best = -HUGE_VAL;
      for (const double x : {nearest, bounds.lower, bounds.upper}) {
        if (std::isfinite(x))
          best =
              max(best, mul_add(at(signal.now.gradient), shrinkage * x, -signal.lam * std::abs(x)));
      }
      conjugate += at.only(best);
    }
    return unbounded - total(conjugate);
  }

  double wanted_lam(const LassoState<T>& signal) const {
    return job_.options.lam ? *job_.options.lam / (signal.unit * job_.gain * job_.gain)
                            : balanced_lam(signal);
  }

  /// The lam at which soft-threshold AMP would leave this residual, with a minimax threshold.
  double balanced_lam(const LassoState<T>& signal) const {
    const double squared_alpha =
        std::max(1.2, 1.3 * std::log(static_cast<double>(job_.columns()) / rows_));
    return std::max(std::sqrt(squared_alpha * column_energy_ * signal.now.residual_energy / rows_ *
                              static_cast<double>(parts_)),
                    signal.least_lam);
  }

  const Job<T>& job_;
  std::size_t parts_;
  double rows_;
  double column_energy_;  ///< Without what all columns share, such as a mean
};

UNMIX_KERNEL_END
