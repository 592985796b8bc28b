// An answer is OK if its solver converged, and
//
//   1. its residual, computed here, fits the noise that it claims;
//   2. a prior that was given is not far too narrow for the data;
//   3. its error bars hold for the columns that it uses. A solver with one variance treats columns
//      as nearly orthogonal, but a neighbour of correlation c multiplies a variance by 1 / (1 -
//      c^2).
//
// Its error bars are also widened if
//
//   4. it predicts little better than x = 0, for then the learned noise may as well be a dense x.
//
// Its score is its error in predicting a measurement left out, with a handicap for what is in
// doubt.
#include "recover/check.h"

#include <numeric>

#include "recover/validate.h"

namespace unmix::recovery {
namespace {

constexpr double kMostMisfit = 4;  ///< Of the residual's mean square, over the noise
/// Error bars are wrong if a neighbour inflates one this much, and in doubt from the second.
constexpr double kWrongInflation = 3;
constexpr double kDoubtfulInflation = 1.5;
constexpr double kFlaggedHandicap = 10;
constexpr double kCrowded = 0.35;  ///< Non-zeros for each measurement

template <class T>
auto view(const T* values, std::size_t size) {
  return Eigen::ArrayX<T>::Map(values, static_cast<Index>(size));
}

/// The elements that stand clear of their error bars, or as many of the largest as can be afforded.
template <class T>
std::vector<std::size_t> columns_in_use(const Job<T>& job, const T* x, const T* var) {
  constexpr std::size_t kMostOperations = std::size_t{1} << 29U;
  constexpr std::size_t kFewestTested = 2;
  const auto [elements, parts, snapshots] = job.layout;
  const auto by_element = [&](const auto& values) -> Eigen::ArrayX<T> {
    if (parts * snapshots == 1) return values;
    return values.reshaped(parts, elements * snapshots)
        .colwise()
        .sum()
        .reshaped(elements, snapshots)
        .rowwise()
        .sum();
  };
  const Eigen::ArrayX<T> energy = by_element(view(x, job.columns()).square());
  // Where no element stands clear, those that come nearest carry the answer.
  const T least =
      var == nullptr
          ? 0
          : std::min(by_element(view(var, job.columns())).maxCoeff(), energy.maxCoeff()) / 4;
  std::vector<std::size_t> columns(elements);
  std::size_t count = 0;
  for (std::size_t j = 0; j < elements; ++j) {
    columns[count] = j;
    count += energy[j] > least;
  }
  columns.resize(count);
  if (const std::size_t most = std::max(kFewestTested, kMostOperations / (job.a.rows() * elements));
      count > most) {
    std::ranges::nth_element(columns, columns.begin() + std::ssize(std::span(columns).first(most)),
                             std::greater(), [&](std::size_t j) { return energy[j]; });
    columns.resize(most);
  }
  return columns;
}

double inflation(double coherence) { return 1 / std::max(1 - coherence, 1e-12); }

/// Test 3. Returns the worst inflation.
template <class T>
double widen_error_bars(const Job<T>& job, std::span<const std::size_t> columns,
                        std::span<const double> coherence, Answer<T>& answer) {
  const double worst = coherence.empty() ? 1 : inflation(std::ranges::max(coherence));
  for (std::size_t i = 0; worst > kDoubtfulInflation && i < columns.size(); ++i) {
    for (std::size_t first = 0; first < job.columns(); first += job.layout.snapshot_size()) {
      for (std::size_t part = 0; part < job.layout.parts; ++part) {
        const std::size_t j = first + columns[i] * job.layout.parts + part;
        // At worst the whole of the element belongs to its neighbour.
        const double var = answer.var.data()[j];
        answer.var.data()[j] = static_cast<T>(
            std::min(var * inflation(coherence[i]), var + std::pow(answer.x.data()[j], 2)));
      }
    }
  }
  return worst;
}

/// Whether the columns in use crowd into some of the rows, as in one block of a block-diagonal
/// matrix. They can then fit anything there, though they are few beside all the rows.
template <class T>
bool crowds_some_rows(const Job<T>& job, const T* active, double count,
                      std::span<const double> coherence) {
  // Columns that share n rows have a coherence of 2 ln N / n by chance, which rules most cases out.
  const double mean_coherence =
      std::reduce(coherence.begin(), coherence.end()) / static_cast<double>(coherence.size());
  const double fewest_rows =
      2 * std::log(job.layout.elements) / (mean_coherence * static_cast<double>(job.layout.parts));
  if (!(fewest_rows < static_cast<double>(job.a.rows()) && count > kCrowded / 2 * fewest_rows) ||
      !job.a.can_factorise() || job.a.source->storage == OperatorModel::Storage::kTransform)
    return false;
  const Matrix& footprints = job.a.footprints();
  Vector load = Vector::Zero(footprints.rows());
  double own = 0;
  for (Index j = 0; j < footprints.cols(); ++j) {
    if (active[j * job.layout.parts] < 0.5) continue;
    load += footprints.col(j);
    own += footprints.col(j).squaredNorm();
  }
  const double others_a_row = (load.squaredNorm() - own) / load.sum();
  return others_a_row > std::max(kCrowded / 2, 1.25 * load.mean());
}

template <class T>
bool assumes_orthogonal_columns(const Job<T>& job) {
  // A denoiser treats neighbours together, and the bands of a basis have error bars only in the
  // mean.
  return job.settings.solver != Solver::kEp && job.settings.solver != Solver::kSbl &&
         !job.prior->calls_back() && !job.a.samples_transform_in_basis();
}

/// Whether values that should be Gaussian have tails far too heavy for that.
template <class T>
bool has_heavy_tails(const T* values, std::size_t size) {
  const auto squares = (view(values, size) / view(values, size).abs().maxCoeff()).square();
  const double excess = squares.square().mean() / std::pow(squares.mean(), 2) - 3;
  return excess > 1 + kSignificant * std::sqrt(24 / static_cast<double>(size));
}

/// A strong direction of A, such as a common mean, correlates the errors and so inflates their sum.
template <class T>
bool zeros_are_off_centre(const Job<T>& job, const ZerosSummary& zeros) {
  constexpr double kMostInflation = 10;
  return zeros.mean_z > kSignificant &&
         zeros.mean_z >
             kSignificant * std::sqrt(std::min(job.a.template spectral_spread<T>(job.layout.parts),
                                               kMostInflation));
}

/// Test 2. A prior that is far too narrow leaves much of x to a learned noise. What it does explain
/// is then larger than it allows, or is lost in that noise.
template <class T>
bool contradicts_prior(const Job<T>& job, const Signal<T>& signal, double energy, double variance) {
  const Answer<T>& answer = signal.answer;
  if (signal.given_noise || !job.prior->is_distribution() || variance < kImprecise * energy)
    return false;
  if (variance > energy && answer.noise * static_cast<double>(job.rows()) > 2 * (energy + variance))
    return true;
  if (!answer.prior.is_spike_and_slabs()) return false;
  // An element's energy is chi-squared under each slab, with a degree of freedom for each real.
  const auto reals = static_cast<double>(job.layout.parts * job.layout.snapshots);
  const auto elements = static_cast<double>(job.layout.elements);
  double mean = 0, square = 0;
  for (const Component& slab : answer.prior.list) {
    mean += slab.weight * reals * slab.variance;
    square += slab.weight * reals * (reals + 2) * slab.variance * slab.variance;
  }
  return energy + variance >
         std::max(2 * elements * mean,
                  elements * mean + 3.5 * std::sqrt(elements * (square - mean * mean)));
}

/// Test 4. Returns the variance to add to each real.
template <class T>
double variance_hidden_in_noise(const Job<T>& job, const Signal<T>& signal) {
  // An answer that was chosen to fit overstates its own merit, so only this share of it counts.
  constexpr double kTempering = 1.0 / 8;
  if (!learns_sparse_prior(job.options) || signal.given_noise || !job.likelihood.is_additive() ||
      job.rows() >= job.columns())
    return 0;
  const auto rows = static_cast<double>(job.rows());
  const double unexplained = rows * signal.answer.left_out_error;
  const double energy = view<T>(signal.y, job.rows()).square().sum();
  if (!(unexplained < energy)) return energy / static_cast<double>(job.columns());
  const double nats_gained = rows / 2 * std::log(energy / unexplained);
  return std::exp(-kTempering * nats_gained) * unexplained / static_cast<double>(job.columns());
}

template <class T>
bool has_a_mean(const Job<T>& job, const T* x) {
  const std::size_t parts = job.layout.parts;
  const auto values = MatrixOf<T>::Map(x, parts, job.columns() / parts);
  return values.rowwise().sum().norm() > kSignificant * values.norm();
}

template <class T>
Findings judge(const Job<T>& job, Signal<T>& signal, const T* fitted, T* work) {
  Answer<T>& answer = signal.answer;
  if (answer.has_yielded)
    return {.status = Status::kUnsuited, .solver = job.settings.solver, .coherent = true};
  const auto x = view<T>(answer.x, job.columns());
  const auto rows = static_cast<double>(job.rows());
  const double energy = x.square().sum();
  const double variance = view<T>(answer.var, job.columns()).sum();
  // A solver that stops on a tolerance leaves a little of its error in the residual.
  const double noise =
      answer.noise + (kDefaultTol * variance + 100 * kLeastNoise<T> * energy) / rows + 1e-30;
  const Scores residual = job.likelihood.score(signal.observed, fitted, noise, job.rows(), work);
  const bool fits = residual.energy <=
                    kMostMisfit * (residual.curvature + kMostMisfit / (rows * noise));  // Test 1
  const bool prior_fits = job.learns_prior() || !contradicts_prior(job, signal, energy, variance);
  const auto columns =
      assumes_orthogonal_columns(job) ? columns_in_use<T>(job, answer.x, answer.var) : Indices{};
  const std::vector<double> coherence = job.a.template coherence<T>(columns, job.layout.parts);
  const double inflation = widen_error_bars(job, columns, coherence, answer);
  // A convex method gives the minimum that was asked for, whatever its columns are like.
  const bool suited =
      prior_fits && (is_convex(job.settings.solver) || inflation <= kWrongInflation) &&
      (job.settings.solver != Solver::kAmp || suits_amp<T>(job.a, job.layout.parts));

  Findings found{!suited                    ? Status::kUnsuited
                 : answer.converged && fits ? Status::kOk
                                            : Status::kNotConverged,
                 job.settings.solver, job.settings.prior};
  found.contradicts_prior = !prior_fits;
  found.coherent = inflation > kDoubtfulInflation;
  const double density = view<T>(answer.active, job.columns()).sum() / rows;
  found.imprecise = variance > kImprecise * energy;
  found.non_zeros = density * static_cast<double>(job.a.rows());
  found.crowded = density > kCrowded;
  found.uneven =
      crowds_some_rows<T>(job, answer.active, found.non_zeros, coherence) ||
      (found.imprecise && job.likelihood.is_additive() && has_heavy_tails(work, job.rows()));
  if (found.imprecise || found.crowded || found.status != Status::kOk) {
    found.skew = x.cube().sum() / (x.abs().cube().sum() + 1e-30);
    const double kurtosis = x.square().square().sum() * density * rows / (energy * energy);
    found.has_levels = std::abs(found.skew) > 0.5 || kurtosis < 2.25;
  }
  found.off_centre =
      zeros_are_off_centre(job, answer.zeros) ||
      (found.crowded &&
       (found.imprecise || 2 * found.non_zeros > static_cast<double>(job.layout.elements)) &&
       has_a_mean(job, answer.x.data()));

  Eigen::ArrayX<T>::Map(answer.var, job.columns()) +=
      static_cast<T>(variance_hidden_in_noise(job, signal));

  double error = answer.left_out_error;
  if (job.likelihood.is_additive()) {
    // No solver predicts a measurement that it was not shown better than one that it was.
    error = std::max(error, residual.prediction_error);
  }
  const double squared_unit = job.likelihood.is_additive() ? 2 * std::log(signal.unit * job.gain) +
                                                                 std::log(job.layout.parts)
                                                           : 0;
  const double handicap =
      found.status != Status::kOk ? kFlaggedHandicap
      : found.coherent || found.uneven || (!columns.empty() && found.imprecise && found.crowded)
          ? kDoubtfulInflation
          : 1;
  // Each learned parameter of the prior flatters the fit, as in Akaike's criterion.
  const double parameters =
      job.learns_prior() ? 2.0 * static_cast<double>(answer.prior.list.size()) : 0;
  found.log_score = std::log(error * handicap) + 2 * parameters / rows + squared_unit;
  if (std::isnan(found.log_score + energy + variance)) found.log_score = HUGE_VAL;
  return found;
}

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
  for (std::size_t i = 0; i < signals.size(); ++i)
    findings[i] = judge(job, *signals[i], fitted[i], fitted.back());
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

template <class T>
double worst_coherence(const Job<T>& job, const T* x) {
  if (!assumes_orthogonal_columns(job)) return 0;
  const std::vector<double> coherence =
      job.a.template coherence<T>(columns_in_use<T>(job, x, nullptr), job.layout.parts);
  const double worst = coherence.empty() ? 0 : std::ranges::max(coherence);
  return inflation(worst) > kDoubtfulInflation ? worst : 0;
}

template <class T>
bool is_hopeless(const Job<T>& job, const T* x) {
  Index largest = 0;
  view(x, job.layout.snapshot_size()).abs().maxCoeff(&largest);
  return assumes_orthogonal_columns(job) &&
         inflation(job.a.template coherence<T>(std::array{largest / job.layout.parts},
                                               job.layout.parts)[0]) > kWrongInflation;
}

#define UNMIX_INSTANTIATE(T)                                                        \
  template std::vector<Findings> check(const Job<T>&, std::span<Signal<T>* const>); \
  template bool suits_amp<T>(const OperatorModel&, std::size_t);                    \
  template bool is_hopeless(const Job<T>&, const T*);                               \
  template double worst_coherence(const Job<T>&, const T*);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)

}  // namespace unmix::recovery
