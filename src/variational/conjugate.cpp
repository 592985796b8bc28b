#include "variational/conjugate.h"

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/refuse.h"

namespace unmix::variational {
namespace {

using Eigen::numext::digamma;
using Eigen::numext::lgamma;

Matrix factor_of(const Matrix& scatter) {
  std::optional<Matrix> factor = inverse_factor(scatter);
  if (!factor) refuse("a covariance is singular; raise reg_covar");
  return std::move(*factor);
}

/// Visits the entries below the diagonal, in the order of the features.
template <class Visitor>
void for_each_cross(const Points& points, const Visitor& visit) {
  Index feature = 1 + 2 * points.dimensions();
  for (Index j = 0; points.crossed && j < points.dimensions(); ++j) {
    for (Index i = j + 1; i < points.dimensions(); ++i) visit(feature++, i, j);
  }
}

Matrix square_of(const Vector& vector, const Points& points) {
  return points.crossed ? Matrix(vector * vector.transpose()) : Matrix(vector.cwiseAbs2());
}

/// The sum of xx'.
Matrix second_moment(const Eigen::RowVectorXd& statistics, const Points& points) {
  const Vector squares = statistics.segment(1 + points.dimensions(), points.dimensions());
  Matrix moment = points.crossed ? Matrix(squares.asDiagonal()) : Matrix(squares);
  for_each_cross(points, [&](Index feature, Index i, Index j) {
    moment(i, j) = moment(j, i) = statistics[feature];
  });
  return moment;
}

/// The features' coefficients in constant + linear x + x' quadratic x, whose crosses count `times`.
Eigen::RowVectorXd packed(double constant, const Vector& linear, const Matrix& quadratic,
                          double times, const Points& points) {
  Eigen::RowVectorXd row(points.features());
  row.head(1 + 2 * linear.size()) << constant, linear.transpose(),
      (points.crossed ? Vector(quadratic.diagonal()) : Vector(quadratic)).transpose();
  for_each_cross(points,
                 [&](Index feature, Index i, Index j) { row[feature] = times * quadratic(i, j); });
  return row;
}

}  // namespace

Cloud Cloud::from_statistics(const Eigen::RowVectorXd& statistics, const Points& points) {
  const Vector mean = statistics.segment(1, points.dimensions()) / statistics[0];
  return {statistics[0], mean,
          second_moment(statistics, points) / statistics[0] - square_of(mean, points)};
}

Eigen::RowVectorXd Cloud::statistics(const Points& points) const {
  return count * packed(1, mean, covariance + square_of(mean, points), 1, points);
}

double NormalWishart::log_wishart_normaliser(CovarianceType type) const {
  const auto d = static_cast<double>(mean.size());
  if (type == CovarianceType::kSpherical)
    return lgamma(d * degrees / 2) - d * degrees / 2 * std::log(d * scatter(0) / 2);
  if (type == CovarianceType::kDiagonal)
    return d * lgamma(degrees / 2) - degrees / 2 * (scatter / 2).array().log().sum();
  double sum =
      degrees * (factor_of(scatter).diagonal().array().log().sum() + d / 2 * std::numbers::ln2);
  for (Index i = 0; i < mean.size(); ++i) sum += lgamma((degrees - static_cast<double>(i)) / 2);
  return sum;
}

Eigen::RowVectorXd NormalWishart::expected_log_density(CovarianceType type,
                                                       const Points& points) const {
  const auto d = static_cast<double>(mean.size());
  Matrix precision;
  double log_determinant = d * std::numbers::ln2;
  if (points.crossed) {
    const Matrix factor = factor_of(scatter);
    precision = degrees * inner(factor, factor);
    log_determinant += 2 * factor.diagonal().array().log().sum();
    for (Index i = 0; i < mean.size(); ++i)
      log_determinant += digamma((degrees - static_cast<double>(i)) / 2);
  } else {
    const double pooled = type == CovarianceType::kSpherical ? d : 1;
    precision = degrees * scatter.cwiseInverse();
    log_determinant += d * digamma(pooled * degrees / 2) - (pooled * scatter).array().log().sum();
  }
  const Vector linear =
      points.crossed ? Vector(precision * mean) : Vector(precision.cwiseProduct(mean));
  const double constant = (log_determinant - d * std::log(2 * std::numbers::pi) -
                           d / mean_precision - linear.dot(mean)) /
                          2;
  return packed(constant, linear, -precision / 2, 2, points);
}

std::vector<NormalWishart> posteriors_of(const Matrix& statistics, const NormalWishart& prior,
                                         CovarianceType type, const Points& points) {
  std::vector<NormalWishart> posteriors;
  const Matrix prior_square = prior.mean_precision * square_of(prior.mean, points);
  Matrix tied = prior.scatter;
  for (Index k = 0; k < statistics.rows(); ++k) {
    const Eigen::RowVectorXd row = statistics.row(k);
    const double precision = prior.mean_precision + row[0];
    const Vector mean =
        (prior.mean_precision * prior.mean + row.segment(1, points.dimensions()).transpose()) /
        precision;
    Matrix scatter =
        second_moment(row, points) + prior_square - precision * square_of(mean, points);
    if (type == CovarianceType::kSpherical) scatter.setConstant(scatter.mean());
    if (type == CovarianceType::kTied) tied += scatter;
    posteriors.push_back({mean, precision, prior.degrees + row[0], prior.scatter + scatter});
  }
  for (std::size_t k = 0; type == CovarianceType::kTied && k < posteriors.size(); ++k) {
    posteriors[k].scatter = tied;
    posteriors[k].degrees = prior.degrees + statistics.col(0).sum();
  }
  return posteriors;
}

double log_marginal(const std::vector<NormalWishart>& posteriors, const NormalWishart& prior,
                    CovarianceType type) {
  const auto d = static_cast<double>(prior.mean.size());
  const double before = prior.log_wishart_normaliser(type);
  double sum = 0;
  for (const NormalWishart& posterior : posteriors) {
    const double count = posterior.mean_precision - prior.mean_precision;
    sum += d / 2 *
           (std::log(prior.mean_precision / posterior.mean_precision) -
            count * std::log(2 * std::numbers::pi));
    if (type != CovarianceType::kTied || &posterior == posteriors.data())
      sum += posterior.log_wishart_normaliser(type) - before;
  }
  return sum;
}

WeightFactor::WeightFactor(const Vector& counts, WeightPrior kind, double concentration,
                           Index truncation)
    : mean(counts.size()), expected_log(counts.size()) {
  double rest = counts.sum();
  if (kind == WeightPrior::kDirichlet) {
    const double all = concentration * static_cast<double>(truncation);
    log_marginal = lgamma(all) - lgamma(all + rest);
    for (Index k = 0; k < counts.size(); ++k) {
      mean[k] = (concentration + counts[k]) / (all + rest);
      expected_log[k] = digamma(concentration + counts[k]) - digamma(all + rest);
      log_marginal += lgamma(concentration + counts[k]) - lgamma(concentration);
    }
    return;
  }
  // Each component breaks a Beta share off the stick, and the last takes all that is left.
  double left = 1;
  double log_left = 0;
  for (Index k = 0; k < counts.size(); ++k) {
    rest = std::max(rest - counts[k], 0.0);
    const double a = 1 + counts[k];
    const double b = concentration + rest;
    const bool last = k + 1 == truncation;
    mean[k] = last ? left : left * a / (a + b);
    expected_log[k] = last ? log_left : log_left + digamma(a) - digamma(a + b);
    left *= b / (a + b);
    log_left += digamma(b) - digamma(a + b);
    if (!last) log_marginal += lgamma(a) + lgamma(b) - lgamma(a + b) + std::log(concentration);
  }
}

}  // namespace unmix::variational
