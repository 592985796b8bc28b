// Takes a mixture between the caller's units and standardised ones, and fits it.
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/large_memory.h"
#include "variational/rounding.h"
#include "variational/sample_weights.h"
#include "variational/tight_clusters.h"

namespace unmix {
namespace {

using namespace variational;
constexpr Index kMostComponents = 4096;
constexpr Index kOpenTruncation = 256;

bool is_crossed(CovarianceType type) {
  return type == CovarianceType::kFull || type == CovarianceType::kTied;
}

std::size_t covariance_size(CovarianceType type, Index dimensions) {
  return is_crossed(type)                    ? dimensions * dimensions
         : type == CovarianceType::kDiagonal ? dimensions
                                             : 1;
}

/// What a covariance in standardised units is multiplied by to be in the caller's.
Matrix squared_scale(const Points& points) {
  return points.crossed ? Matrix(points.scale * points.scale.transpose())
                        : Matrix(points.scale.cwiseAbs2());
}

Matrix covariance_in(const double* values, CovarianceType type, const Points& points) {
  const Index d = points.dimensions();
  const Matrix given = type == CovarianceType::kSpherical
                           ? Matrix(Matrix::Constant(d, 1, *values))
                           : Matrix::Map(values, d, points.crossed ? d : 1);
  return given.cwiseQuotient(squared_scale(points));
}

void append_covariance(const Matrix& covariance, CovarianceType type, const Points& points,
                       std::vector<double>& out) {
  const Matrix values = covariance.cwiseProduct(squared_scale(points));
  out.insert(out.end(), values.data(), values.data() + covariance_size(type, points.dimensions()));
}

Vector mean_in(const double* values, const Points& points) {
  return (Vector::Map(values, points.dimensions()) - points.centre).cwiseQuotient(points.scale);
}

void append_mean(const Vector& mean, const Points& points, std::vector<double>& out) {
  for (const double value : Vector(mean.cwiseProduct(points.scale) + points.centre))
    out.push_back(value);
}

void check_table(const ArrayView& data, Index columns) {
  if (data.rank() != 2 || data.shape()[1] != columns || is_complex(data.type()))
    refuse("X has shape ", data.shape(), "; it must be real, and [samples, ", columns, "]");
}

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

std::vector<NormalWishart> factors_of(const Clusters& clusters, const Points& points) {
  const std::size_t count = clusters.weights.size();
  const std::size_t size = covariance_size(clusters.type, points.dimensions());
  const bool tied = clusters.type == CovarianceType::kTied;
  if (clusters.means.size() != count * points.dimensions() ||
      clusters.covariances.size() != (tied ? 1 : count) * size ||
      clusters.mean_precision.size() != count || clusters.degrees_of_freedom.size() != count ||
      clusters.log_weights.size() != count) {
    refuse("the mixture's parameters do not fit each other, or data of ", points.dimensions(),
           " columns");
  }
  std::vector<NormalWishart> factors;
  for (std::size_t k = 0; k < count; ++k) {
    const double degrees = clusters.degrees_of_freedom[k];
    factors.push_back({mean_in(&clusters.means[k * points.dimensions()], points),
                       clusters.mean_precision[k], degrees,
                       degrees * covariance_in(&clusters.covariances[tied ? 0 : k * size],
                                               clusters.type, points)});
  }
  return factors;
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

/// Centred on the largest component, and scaled by it.
Points points_near(const Clusters& clusters, const ArrayView& data, int threads) {
  if (clusters.weights.empty() || clusters.covariances.empty())
    refuse("the mixture has no components");
  const Index d = std::ssize(clusters.means) / std::ssize(clusters.weights);
  check_table(data, d);
  Points points{data,
                nullptr,
                Vector::Map(clusters.means.data(), d),
                Vector::Ones(d),
                is_crossed(clusters.type),
                Vector::Zero(d),
                threads};
  const NormalWishart first = factors_of(clusters, points)[0];
  points.scale =
      ((points.crossed ? Vector(first.scatter.diagonal()) : Vector(first.scatter)) / first.degrees)
          .cwiseSqrt();
  return points;
}

/// ln of a component's predictive density at each column of x.
Eigen::ArrayXd student_t(const NormalWishart& factor, CovarianceType type, const Matrix& x) {
  const auto d = static_cast<double>(x.rows());
  const double widening = 1 + 1 / factor.mean_precision;
  const auto log_t = [&](const Eigen::ArrayXd& distance, double degrees, double size,
                         double log_determinant) -> Eigen::ArrayXd {
    return Eigen::numext::lgamma((degrees + size) / 2) - Eigen::numext::lgamma(degrees / 2) -
           (size * std::log(std::numbers::pi * widening) + log_determinant) / 2 -
           (degrees + size) / 2 * (distance / widening + 1).log();
  };
  const Matrix offset = x.colwise() - factor.mean;
  if (type == CovarianceType::kSpherical)
    return log_t(offset.colwise().squaredNorm() / (d * factor.scatter(0)), d * factor.degrees, d,
                 d * std::log(d * factor.scatter(0)));
  if (type == CovarianceType::kDiagonal) {
    Eigen::ArrayXd sum = Eigen::ArrayXd::Zero(x.cols());
    for (Index j = 0; j < x.rows(); ++j)
      sum += log_t(offset.row(j).cwiseAbs2() / factor.scatter(j), factor.degrees, 1,
                   std::log(factor.scatter(j)));
    return sum;
  }
  const Matrix whitener = inverse_factor(factor.scatter).value();
  return log_t(product(whitener, offset).colwise().squaredNorm(), factor.degrees + 1 - d, d,
               -2 * whitener.diagonal().array().log().sum());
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

std::vector<double> Clusters::responsibilities(const ArrayView& data,
                                               const Execution& execution) const {
  const Points points = points_near(*this, data, execution.threads);
  const std::vector<NormalWishart> factors = factors_of(*this, points);
  Matrix coefficients(factors.size(), points.features());
  for (Index k = 0; k < coefficients.rows(); ++k) {
    coefficients.row(k) = factors[k].expected_log_density(type, points);
    coefficients(k, 0) += log_weights[k];
  }
  std::vector<double> result;
  resize_output(result, data.shape()[0] * factors.size());
  if (!result.empty()) assign(points, coefficients, result.data());
  return result;
}

std::vector<double> Clusters::log_density(const ArrayView& data, const Execution& execution) const {
  constexpr std::size_t kBlock = 2048;
  const Points points = points_near(*this, data, 1);
  const std::vector<NormalWishart> factors = factors_of(*this, points);
  std::vector<double> result(data.shape()[0]);
  run_tasks(divide_up(result.size(), kBlock), result.size(), execution, [&](std::size_t block) {
    Matrix x(points.dimensions(), std::min(kBlock, result.size() - block * kBlock));
    for (Index i = 0; i < x.cols(); ++i) read_row(data, block * kBlock + i, 1, 1, &x(0, i));
    x = points.scale.cwiseInverse().asDiagonal() * (x.colwise() - points.centre);
    Eigen::ArrayXXd terms(x.cols(), factors.size());
    for (Index k = 0; k < terms.cols(); ++k)
      terms.col(k) = student_t(factors[k], type, x) + std::log(weights[k]);
    const Eigen::ArrayXd peak = terms.rowwise().maxCoeff();
    Eigen::ArrayXd::Map(&result[block * kBlock], x.cols()) =
        peak + (terms.colwise() - peak).exp().rowwise().sum().log() -
        points.scale.array().log().sum();
  });
  return result;
}

}  // namespace unmix
