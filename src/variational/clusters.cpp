// What a fitted mixture says of new data.
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/large_memory.h"
#include "core/read.h"
#include "variational/mixture_units.h"

namespace unmix {
namespace {

using namespace variational;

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
