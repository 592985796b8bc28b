// Takes a mixture between the caller's units and standardised ones.
#pragma once

#include "core/refuse.h"
#include "variational/assignment.h"

namespace unmix::variational {

inline std::size_t covariance_size(CovarianceType type, Index dimensions) {
  return is_full(type)                       ? dimensions * dimensions
         : type == CovarianceType::kDiagonal ? dimensions
                                             : 1;
}

/// What a covariance in standardised units is multiplied by to be in the caller's.
inline Matrix squared_scale(CovarianceType type, const Points& points) {
  return is_full(type) ? Matrix(points.scale * points.scale.transpose())
                       : Matrix(points.scale.cwiseAbs2());
}

inline Matrix covariance_in(const double* values, CovarianceType type, const Points& points) {
  const Index d = points.dimensions();
  const Matrix given = type == CovarianceType::kSpherical
                           ? Matrix(Matrix::Constant(d, 1, *values))
                           : Matrix::Map(values, d, is_full(type) ? d : 1);
  return given.cwiseQuotient(squared_scale(type, points));
}

inline void append_covariance(const Matrix& covariance, CovarianceType type, const Points& points,
                              std::vector<double>& out) {
  const Matrix values = covariance.cwiseProduct(squared_scale(type, points));
  out.insert(out.end(), values.data(), values.data() + covariance_size(type, points.dimensions()));
}

inline Vector mean_in(const double* values, const Points& points) {
  return (Vector::Map(values, points.dimensions()) - points.centre).cwiseQuotient(points.scale);
}

inline void append_mean(const Vector& mean, const Points& points, std::vector<double>& out) {
  for (const double value : Vector(mean.cwiseProduct(points.scale) + points.centre))
    out.push_back(value);
}

inline void check_table(const ArrayView& data, Index columns) {
  if (data.rank() != 2 || data.shape()[1] != columns || is_complex(data.type()))
    refuse("X has shape ", data.shape(), "; it must be real, and [samples, ", columns, "]");
}

inline Components components_of(const Clusters& clusters, const Points& points) {
  const std::size_t count = clusters.weights.size();
  const std::size_t size = covariance_size(clusters.type, points.dimensions());
  const bool tied = clusters.type == CovarianceType::kTied;
  if (count == 0 || clusters.means.size() != count * points.dimensions() ||
      clusters.covariances.size() != (tied ? 1 : count) * size ||
      clusters.mean_precision.size() != count || clusters.degrees_of_freedom.size() != count ||
      clusters.log_weights.size() != count) {
    refuse("the mixture's parameters do not fit each other, or data of ", points.dimensions(),
           " columns");
  }
  Components components{{}, Vector::Map(clusters.log_weights.data(), static_cast<Index>(count))};
  std::shared_ptr<const Wishart> wishart;
  for (std::size_t k = 0; k < count; ++k) {
    const double degrees = clusters.degrees_of_freedom[k];
    if (k == 0 || !tied) {
      wishart = std::make_shared<const Wishart>(
          degrees, degrees * covariance_in(&clusters.covariances[k * size], clusters.type, points),
          clusters.type);
    }
    components.factors.push_back({mean_in(&clusters.means[k * points.dimensions()], points),
                                  clusters.mean_precision[k], wishart});
  }
  return components;
}

/// Points that are centred on the first component, and scaled by it.
inline Points points_near(const Clusters& clusters, const ArrayView& data, int threads) {
  if (clusters.weights.empty()) refuse("the mixture has no components");
  const Index d = std::ssize(clusters.means) / std::ssize(clusters.weights);
  if (data) check_table(data, d);
  if (d == 0 || clusters.covariances.size() < covariance_size(clusters.type, d))
    refuse("the mixture's means and covariances do not fit each other");
  Points points{
      data,   nullptr, Vector::Map(clusters.means.data(), d), Vector::Ones(d), Vector::Zero(d),
      threads};
  points.scale =
      diagonal_of(covariance_in(clusters.covariances.data(), clusters.type, points)).cwiseSqrt();
  return points;
}

}  // namespace unmix::variational
