// Checks a call, chooses the units and the prior, and fits a mixture.
#include "core/parallel.h"
#include "variational/mixture_units.h"
#include "variational/rounding.h"
#include "variational/sample_weights.h"
#include "variational/tight_clusters.h"

namespace unmix {
namespace {

using namespace variational;
constexpr Index kMostComponents = 4096;
constexpr Index kOpenTruncation = 256;

Cloud whole_of(const Points& points) {
  return Cloud::from_statistics(
      assign(points, Matrix::Zero(1, points.features())).statistics.row(0), points);
}

/// Two rounds, so that the spread is measured about the mean itself.
Points standardised(const ArrayView& data, const double* weights, const ClusterOptions& options,
                    int threads) {
  const Index d = data.shape()[1];
  Points points{data, weights, Vector::Zero(d), Vector::Ones(d), false, Vector::Zero(d), threads};
  Cloud whole;
  for (int round = 0; round < 2; ++round) {
    whole = whole_of(points);
    if (!whole.mean.allFinite() || !whole.covariance.allFinite())
      refuse("X contains NaN or infinity, or values too large to square");
    points.centre += whole.mean;
  }
  const Eigen::ArrayXd variance = whole.covariance.col(0);
  const auto varies = variance > 1e-30 * points.centre.array().square();
  // Spheres must stay spheres.
  const Eigen::ArrayXd shared =
      Eigen::ArrayXd::Constant(d, varies.any() ? std::sqrt(variance.mean()) : 1);
  points.scale = options.covariance == CovarianceType::kSpherical
                     ? shared
                     : varies.select(variance.sqrt(), points.centre.array().abs().max(1));
  points.crossed = is_crossed(options.covariance);
  points.blur.setConstant(options.regularisation);
  if (options.moves) points.blur += rounding_variance(points);
  return points;
}

NormalWishart prior_of(const ClusterOptions& options, const Points& points) {
  const ClusterPrior& given = options.prior;
  const Index d = points.dimensions();
  const Cloud whole = whole_of(points);
  NormalWishart prior{whole.mean, given.mean_precision.value_or(1),
                      given.degrees_of_freedom.value_or(d),
                      whole.covariance * (whole.count > 1 ? whole.count / (whole.count - 1) : 1)};
  if (options.covariance == CovarianceType::kSpherical)
    prior.scatter.setConstant(prior.scatter.mean());
  if (!(prior.mean_precision > 0 && given.concentration.value_or(1) > 0))
    refuse("mean_precision_prior and weight_concentration_prior must be positive");
  if (!(prior.degrees > static_cast<double>(d) - 1))
    refuse("degrees_of_freedom_prior is ", prior.degrees, "; it must be greater than ", d - 1);
  if (!given.mean.empty()) {
    if (std::ssize(given.mean) != d)
      refuse("mean_prior has ", given.mean.size(), " values; it needs ", d);
    prior.mean = mean_in(given.mean.data(), points);
    if (!prior.mean.allFinite()) refuse("mean_prior must be finite");
  }
  if (given.covariance.empty()) return prior;
  if (given.covariance.size() != covariance_size(options.covariance, d))
    refuse("covariance_prior has ", given.covariance.size(), " values; it needs ",
           covariance_size(options.covariance, d));
  prior.scatter = covariance_in(given.covariance.data(), options.covariance, points);
  if (points.crossed ? !prior.scatter.isApprox(prior.scatter.transpose(), 1e-6) ||
                           !inverse_factor(prior.scatter)
                     : !(prior.scatter.minCoeff() > 0)) {
    refuse("covariance_prior must be symmetric and positive definite");
  }
  return prior;
}

Matrix statistics_of(const Clusters& start, const Points& points, double total) {
  const std::vector<NormalWishart> factors = factors_of(start, points);
  Matrix statistics(factors.size(), points.features());
  for (Index k = 0; k < statistics.rows(); ++k)
    statistics.row(k) =
        Cloud{total * start.weights[k], factors[k].mean, factors[k].scatter / factors[k].degrees}
            .statistics(points);
  return statistics;
}

/// A component that has faded costs the ELBO nothing, so no move deletes it.
Matrix without_empty_components(const Matrix& statistics) {
  const double least = std::min(0.5, statistics.col(0).maxCoeff());
  std::vector<Index> kept;
  for (Index k = 0; k < statistics.rows(); ++k) {
    if (statistics(k, 0) >= least) kept.push_back(k);
  }
  return statistics(kept, Eigen::all);
}

void describe(const MixtureSetting& s, Matrix statistics, Index components, Clustering& out) {
  statistics.conservativeResizeLike(Matrix::Zero(components, statistics.cols()));
  const WeightFactor weights(statistics.col(0), s.weight_prior, s.concentration, s.truncation);
  out.type = s.type;
  for (const NormalWishart& factor : posteriors_of(statistics, s.prior, s.type, s.points)) {
    const Index k = std::ssize(out.weights);
    out.weights.push_back(weights.mean[k] / weights.mean.sum());
    out.log_weights.push_back(weights.expected_log[k]);
    out.counts.push_back(statistics(k, 0));
    out.mean_precision.push_back(factor.mean_precision);
    out.degrees_of_freedom.push_back(factor.degrees);
    append_mean(factor.mean, s.points, out.means);
    if (k == 0 || s.type != CovarianceType::kTied)
      append_covariance(factor.scatter / factor.degrees, s.type, s.points, out.covariances);
  }
  out.prior = {s.concentration, s.prior.mean_precision, s.prior.degrees};
  append_mean(s.prior.mean, s.points, out.prior.mean);
  append_covariance(s.prior.scatter, s.type, s.points, out.prior.covariance);
}

}  // namespace

Clustering cluster(const ArrayView& data, const ClusterOptions& options, const ArrayView& weights,
                   const Execution& execution) {
  const Index most_columns = is_crossed(options.covariance) ? 1024 : 65536;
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
  const double total = weights ? weight.sum() : static_cast<double>(shape[0]);
  const Points points =
      standardised(data, weights ? weight.data() : nullptr, options, execution.threads);
  const Index supported =
      std::clamp<Index>(static_cast<Index>(std::min(total, 1e9)) / (5 + 2 * shape[1]), 1, 16);
  const MixtureSetting setting{
      points,
      prior_of(options, points),
      options.covariance,
      options.weight_prior,
      options.prior.concentration.value_or(options.components ? 1.0 / *options.components : 0.1),
      truncation,
      std::min<Index>(options.components.value_or(supported), shape[0]),
      options.moves,
      options.seed,
      options.start ? statistics_of(*options.start, points, total) : Matrix()};
  if (setting.start.rows() > truncation) refuse("the start has more components than n_components");
  Clustering result;
  run_tasks(1, 1, execution, [&](std::size_t) {
    MixtureFit fit = fit_mixture(setting, options.ascent);
    const ClusterPrior& given = options.prior;
    if (options.moves && !options.start && given.covariance.empty() && !given.mean_precision &&
        !given.degrees_of_freedom)
      fit = look_for_tight_clusters(std::move(fit), options.ascent);
    static_cast<AscentSummary&>(result) = fit.summary;
    const Matrix kept =
        options.components ? fit.statistics : without_empty_components(fit.statistics);
    describe(fit.setting, kept, options.components.value_or(kept.rows()), result);
  });
  for (double& elbo : result.elbo) elbo -= total * points.scale.array().log().sum();
  return result;
}

}  // namespace unmix
