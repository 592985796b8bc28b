// Checks a call, takes it to standardised units, and fits a mixture.
#include "core/parallel.h"
#include "variational/groups.h"
#include "variational/mixture_fit.h"
#include "variational/mixture_units.h"
#include "variational/sample_weights.h"

namespace unmix {
namespace {

using namespace variational;
constexpr Index kMostComponents = 4096;
constexpr Index kOpenTruncation = 256;

HeldPrior checked(const ClusterPrior& given, CovarianceType type, const Points& points) {
  const Index d = points.dimensions();
  if (!(given.mean_precision.value_or(1) > 0 && given.concentration.value_or(1) > 0))
    refuse("mean_precision_prior and weight_concentration_prior must be positive");
  const double degrees = given.degrees_of_freedom.value_or(d);
  const Index fewest = is_full(type) ? d - 1 : 0;
  if (!(degrees > static_cast<double>(fewest)))
    refuse("degrees_of_freedom_prior is ", degrees, "; it must be greater than ", fewest);
  HeldPrior held{std::nullopt, given.mean_precision, given.degrees_of_freedom, nullptr};
  if (!given.mean.empty()) {
    if (std::ssize(given.mean) != d)
      refuse("mean_prior has ", given.mean.size(), " values; it needs ", d);
    held.mean = mean_in(given.mean.data(), points);
    if (!held.mean->allFinite()) refuse("mean_prior must be finite");
  }
  if (given.covariance.empty()) return held;
  if (given.covariance.size() != covariance_size(type, d))
    refuse("covariance_prior has ", given.covariance.size(), " values; it needs ",
           covariance_size(type, d));
  const Matrix scatter = covariance_in(given.covariance.data(), type, points);
  if (is_full(type) ? !scatter.isApprox(scatter.transpose(), 1e-6) || !inverse_factor(scatter)
                    : !(scatter.minCoeff() > 0)) {
    refuse("covariance_prior must be symmetric and positive definite");
  }
  held.degrees = degrees;
  held.wishart = std::make_shared<const Wishart>(degrees, scatter, type);
  return held;
}

/// An earlier fit, less the components that only filled its truncation.
MixtureState state_of(const Clusters& start, const MixtureSetting& s) {
  const Components given = components_of(start, s.points);
  const double samples = s.points.total_weight();
  MixtureState state{};
  std::vector<Index> used;
  for (Index k = 0; k < std::ssize(given.factors); ++k) {
    const NormalWishart& factor = given.factors[k];
    if (k > 0 && factor.mean_precision == start.prior.mean_precision) continue;
    const double count = samples * start.weights[k];
    used.push_back(k);
    state.components.factors.push_back(factor);
    state.clouds.push_back(
        {count, factor.mean, factor.wishart->scatter * (count / factor.wishart->degrees)});
  }
  if (std::ssize(used) > s.weights.truncation)
    refuse("the start has more components than n_components");
  state.components.log_weights = given.log_weights(used);
  state.weights = s.weights.learned_from(state.clouds);
  state.prior = learned_prior(state.components.factors, s.held, s.type);
  return state;
}

/// With `components`, empty ones make up the number. Without, those that have faded are left out:
/// they cost the ELBO nothing, so no move deletes them.
Clustering describe(const MixtureFit& fit, std::optional<int> components, const MixtureSetting& s) {
  const NormalWishart& prior = fit.state.prior;
  std::vector<Cloud> clouds = fit.state.clouds;
  if (components) {
    clouds.resize(*components, {0, prior.mean, 0 * prior.wishart->scatter});
  } else {
    const double least = std::min(kFaded, std::ranges::max(clouds, {}, &Cloud::count).count);
    std::erase_if(clouds, [&](const Cloud& cloud) { return cloud.count < least; });
  }
  Clustering out;
  static_cast<AscentSummary&>(out) = fit.summary;
  const WeightFactor weights(clouds, fit.state.weights);
  out.type = s.type;
  const Components fitted{Posteriors(clouds, prior, s.type).factors, weights.expected_log};
  out.groups = groups_of(clouds, fitted, s.type, s.points);
  for (const NormalWishart& factor : fitted.factors) {
    const Index k = std::ssize(out.weights);
    const Wishart& wishart = *factor.wishart;
    out.weights.push_back(weights.mean[k] / weights.mean.sum());
    out.log_weights.push_back(weights.expected_log[k]);
    out.counts.push_back(clouds[k].count);
    out.mean_precision.push_back(factor.mean_precision);
    out.degrees_of_freedom.push_back(wishart.degrees);
    append_mean(factor.mean, s.points, out.means);
    if (k == 0 || s.type != CovarianceType::kTied)
      append_covariance(wishart.scatter / wishart.degrees, s.type, s.points, out.covariances);
  }
  out.prior = {fit.state.weights.concentration, prior.mean_precision, prior.wishart->degrees};
  append_mean(prior.mean, s.points, out.prior.mean);
  append_covariance(prior.wishart->scatter, s.type, s.points, out.prior.covariance);
  return out;
}

/// What the ELBO of the points exceeds that of the data by: each cell's log scale, if it is there.
double log_jacobian(const Points& points) {
  const Vector log_scale = points.scale.array().log();
  Vector row(points.dimensions());
  double sum = 0;
  for (Index i = 0; i < points.size(); ++i) {
    read_row(points.data, i, 1, 1, row.data());
    sum += points.weight(i) * row.array().isNaN().select(0, log_scale).sum();
  }
  return sum;
}

}  // namespace

Clustering cluster(const ArrayView& data, const ClusterOptions& options, const ArrayView& weights,
                   const Execution& execution) {
  const Index most_columns = is_full(options.covariance) ? 1024 : 65536;
  const Shape& shape = data.shape();
  if (shape.rank() != 2 || shape[1] < 1 || shape[1] > most_columns)
    refuse("X has shape ", shape, "; it must be [samples, columns], with 1 to ", most_columns,
           " columns");
  check_table(data, shape[1]);
  if (shape[0] < 2) refuse("X has ", shape[0], " sample(s); at least 2 are needed");
  const Index truncation = options.components.value_or(kOpenTruncation);
  if (truncation < 1 || truncation > kMostComponents)
    refuse("n_components is ", truncation, "; it must be from 1 to ", kMostComponents);
  if (!(options.regularisation >= 0))
    refuse("reg_covar is ", options.regularisation, "; it must be 0 or more");

  const Vector weight = weights ? sample_weights(weights, shape[0]) : Vector();
  const CovarianceType type = options.covariance;
  const Points points =
      standardised(data, weights ? weight.data() : nullptr, options.regularisation,
                   type == CovarianceType::kSpherical, execution.threads);
  MixtureSetting setting{
      points,
      checked(options.prior, type, points),
      type,
      {options.weight_prior,
       options.prior.concentration.value_or(options.components ? 1.0 / *options.components : 0.1),
       truncation,
       !options.components && !options.prior.concentration &&
           options.weight_prior == WeightPrior::kDirichletProcess},
      options.moves,
      options.moves ? std::nullopt : options.components,
      std::nullopt,
      options.seed};
  if (options.start) setting.start = state_of(*options.start, setting);
  const double offset = log_jacobian(points);
  AscentOptions ascent = options.ascent;
  ascent.elbo_before += offset;
  Clustering result;
  run_tasks(1, most_iterations(ascent), execution, [&](std::size_t) {
    result = describe(fit_mixture(setting, ascent), options.components, setting);
  });
  for (double& elbo : result.elbo) elbo -= offset;
  return result;
}

}  // namespace unmix
