#include "recover/check.h"

#include "recover/columns_in_use.h"
#include "recover/validate.h"

namespace unmix::recovery {
namespace {

template <class T>
class AnswerCheck {
 public:
  AnswerCheck(const Job<T>& job, Signal<T>& signal)
      : job_(job),
        signal_(signal),
        answer_(signal.answer),
        rows_(static_cast<double>(job.rows())),
        energy_(x().square().sum()),
        variance_(view(answer_.var.data(), job.columns()).sum()) {}

  /// `fitted` is Ax, and `work` has as much room.
  Findings run(const T* fitted, T* work) {
    const Solver solver = job_.settings.solver;
    Findings found{.solver = solver, .prior = job_.settings.prior};
    describe(found);

    // A solver that stops on a tolerance leaves a little of its error in the residual.
    const double noise =
        answer_.noise + (kDefaultTol * variance_ + 100 * kLeastNoise<T> * energy_) / rows_ + 1e-30;
    const Scores residual =
        job_.likelihood.score(signal_.observed, fitted, noise, job_.rows(), work);
    // The second term allows for a quantiser that has only a few measurements near its thresholds.
    const bool fits = residual.energy <= kSignificant * (residual.curvature +
                                                         kSignificant / (rows_ * noise));  // Test 1

    found.contradicts_prior = found.imprecise && contradicts_prior();  // Test 2

    const ColumnsInUse<T> columns(job_, answer_.x, answer_.var);  // Test 3
    found.coherent = columns.worst_inflation() > kDoubtfulInflation;
    found.uneven = columns.crowd_some_rows(answer_.active, found.non_zeros);
    // A convex method gives the minimum that was asked for, whatever its columns are like.
    const bool columns_suit = (is_convex(solver) || columns.worst_inflation() <= kWrongInflation) &&
                              (solver != Solver::kAmp || suits_amp<T>(job_.a, job_.layout.parts));

    found.status = found.contradicts_prior || !columns_suit ? Status::kUnsuited
                   : answer_.converged && fits              ? Status::kOk
                                                            : Status::kNotConverged;
    const bool is_in_doubt =
        found.coherent || found.uneven || (!columns.empty() && found.imprecise && found.crowded);
    constexpr double kFlaggedHandicap = 10;
    found.log_score =
        log_prediction_error(residual) + std::log(found.status != Status::kOk ? kFlaggedHandicap
                                                  : is_in_doubt               ? kDoubtfulInflation
                                                                              : 1);
    if (std::isnan(found.log_score + energy_ + variance_)) found.log_score = HUGE_VAL;

    if (found.coherent) columns.widen_error_bars(answer_);
    if (noise_may_be_signal()) {
      const bool may_have_a_tail =
          solver == Solver::kSbl || (found.imprecise && !is_convex(solver));
      const double unseen = energy_of_a_dense_signal() +
                            (may_have_a_tail ? energy_of_a_tail(found.imprecise ? 0.5 : 1) : 0);
      view(answer_.var.data(), job_.columns()) +=
          static_cast<T>(unseen / static_cast<double>(job_.columns()));
    }
    return found;
  }

 private:
  auto x() const { return view<const T>(answer_.x.data(), job_.columns()); }

  /// What the answer looks like, which says what else may be worth trying.
  void describe(Findings& found) const {
    const double active = view(answer_.active.data(), job_.columns()).sum();
    found.non_zeros = active / rows_ * static_cast<double>(job_.a.rows());
    found.imprecise = variance_ > kImprecise * energy_;
    found.crowded = active > kCrowded * rows_;
    if (found.imprecise || found.crowded || !answer_.converged) {
      found.skew = x().cube().sum() / (x().abs().cube().sum() + 1e-30);
      const double kurtosis = x().square().square().sum() * active / (energy_ * energy_);
      found.has_levels = std::abs(found.skew) > 0.5 || kurtosis < 2.25;
    }
    const bool is_dense =
        found.crowded && (found.imprecise || 2 * active > static_cast<double>(job_.columns()));
    found.off_centre =
        zeros_are_off_centre() || (is_dense && std::abs(sum_over_elements(x(), job_.layout)) >
                                                   kSignificant * std::sqrt(energy_));
  }

  /// A strong direction of A, such as a common mean, correlates the errors and inflates their sum.
  bool zeros_are_off_centre() const {
    const double z = answer_.zeros.mean_z / kSignificant;
    return z > 1 && z * z > std::min(job_.a.template spectral_spread<T>(job_.layout.parts), 10.0);
  }

  /// A prior that is far too narrow leaves much of x to a learned noise. What it does explain is
  /// then lost in that noise, or larger than it allows.
  bool contradicts_prior() const {
    if (job_.learns_prior() || !job_.prior->is_distribution() || signal_.given_noise) return false;
    const double explained = energy_ + variance_;
    if (variance_ > energy_ && answer_.noise * rows_ > 2 * explained) return true;
    if (!answer_.prior.is_spike_and_slabs()) return false;
    // An element's energy is chi-squared under each slab, with a degree of freedom for each real.
    const auto reals = static_cast<double>(job_.layout.parts * job_.layout.snapshots);
    const auto elements = static_cast<double>(job_.layout.elements);
    double mean = 0, square = 0;
    for (const Component& slab : answer_.prior.list) {
      mean += slab.weight * reals * slab.variance;
      square += slab.weight * reals * (reals + 2) * slab.variance * slab.variance;
    }
    const double excess = explained - elements * mean;
    return excess > elements * mean && excess > 3.5 * std::sqrt(elements * (square - mean * mean));
  }

  /// In the caller's units.
  double log_prediction_error(const Scores& residual) const {
    // Each learned parameter of the prior flatters the fit, as in Akaike's criterion.
    const double parameters =
        job_.learns_prior() ? 2.0 * static_cast<double>(answer_.prior.list.size()) : 0;
    if (!job_.likelihood.is_additive())
      return std::log(answer_.left_out_error) + 2 * parameters / rows_;
    // No solver predicts a measurement that it was not shown better than one that it was.
    const double error = std::max(answer_.left_out_error, residual.prediction_error) *
                         static_cast<double>(job_.layout.parts);
    return std::log(error) + 2 * parameters / rows_ + 2 * std::log(signal_.unit * job_.gain);
  }

  /// Whether part of x could pass for noise, since there are too few measurements to pin it down.
  bool noise_may_be_signal() const {
    return learns_sparse_prior(job_.options) && !signal_.given_noise &&
           job_.likelihood.is_additive() && job_.rows() < job_.columns();
  }

  /// If the answer predicts little better than x = 0 does, x may be too dense to recover.
  double energy_of_a_dense_signal() const {
    // An answer that was chosen to fit overstates its own merit, so only this share of it counts.
    constexpr double kTempering = 1.0 / 8;
    const double y_energy = view(signal_.y.data(), job_.rows()).square().sum();
    const double unexplained = std::min(y_energy, rows_ * answer_.left_out_error);
    if (unexplained == 0) return 0;
    const double nats_gained = rows_ / 2 * std::log(y_energy / unexplained);
    return std::exp(-kTempering * nats_gained) * unexplained;
  }

  /// The entries of a compressible x span many octaves, and grow more numerous down to the limit of
  /// detection and beyond. Each one in the lowest octave, over `expected_ratio` times those in the
  /// next, implies about three times the limit's energy below it. A flat density has a ratio of
  /// 1/2.
  double energy_of_a_tail(double expected_ratio) const {
    const Layout& layout = job_.layout;
    const auto reals = static_cast<double>(layout.parts * layout.snapshots);
    const double limit =
        answer_.noise * (reals - static_cast<double>(layout.parts) + 2 * std::log(layout.elements));
    Eigen::ArrayXd sizes = sum_by_element(x().square(), layout).template cast<double>() / limit;
    if (const Vector& scale = job_.a.column_scale(); scale.size() > 0)
      sizes *= scale.array().square();
    const auto is_active = view(answer_.active.data(), job_.columns())(
                               Eigen::seqN(0, layout.elements, layout.parts)) > T(0.5);
    const auto count_from = [&](double least) {
      return static_cast<double>((is_active && sizes >= least).count());
    };
    const double second_octave = count_from(4) - count_from(16);
    if (count_from(16) < std::max(2.0, second_octave / 2)) return 0;  // Its sizes end too soon
    return 3 * limit *
           std::max(count_from(0) - count_from(4) - expected_ratio * second_octave, 0.0);
  }

  const Job<T>& job_;
  const Signal<T>& signal_;
  Answer<T>& answer_;
  double rows_;
  double energy_;    ///< Of x
  double variance_;  ///< Summed
};

}  // namespace

template <class T>
std::vector<Findings> check(const Job<T>& job, std::span<Signal<T>* const> signals) {
  Scratch scratch;
  const RowList<T> estimates = take_rows<T>(scratch, signals.size(), job.columns());
  const RowList<T> fitted = take_rows<T>(scratch, signals.size() + 1, job.rows());
  for (std::size_t i = 0; i < signals.size(); ++i) {
    // Entries that together add far less than the noise are dropped, for a sparse product.
    const Answer<T>& answer = signals[i]->answer;
    const auto negligible =
        static_cast<T>(std::sqrt(kDefaultTol * answer.noise * static_cast<double>(job.rows()) /
                                 static_cast<double>(job.columns())));
    const T* const x = answer.x;
    T* const estimate = estimates[i];
    for (std::size_t j = 0, size = job.columns(); j < size; ++j)
      estimate[j] = std::abs(x[j]) < negligible ? 0 : x[j];
  }
  job.map->forward(estimates, fitted.first(signals.size()), job.sparse_products());
  std::vector<Findings> findings(signals.size());
  for (std::size_t i = 0; i < signals.size(); ++i) {
    findings[i] =
        signals[i]->answer.has_yielded
            ? Findings{.status = Status::kUnsuited, .solver = job.settings.solver, .coherent = true}
            : AnswerCheck<T>(job, *signals[i]).run(fitted[i], fitted.back());
  }
  return findings;
}

template <class T>
bool suits_amp(const OperatorModel& a, std::size_t parts) {
  const auto m = static_cast<double>(a.rows());
  const auto n = static_cast<double>(a.columns());
  const double marchenko_pastur = 1 + m / n;
  return a.spectral_spread<T>(parts) < (1.1 + 2 / std::sqrt(std::min(m, n))) * marchenko_pastur &&
         a.column_scale().size() == 0;
}

template std::vector<Findings> check(const Job<float>&, std::span<Signal<float>* const>);
template std::vector<Findings> check(const Job<double>&, std::span<Signal<double>* const>);
template bool suits_amp<float>(const OperatorModel&, std::size_t);
template bool suits_amp<double>(const OperatorModel&, std::size_t);

}  // namespace unmix::recovery
