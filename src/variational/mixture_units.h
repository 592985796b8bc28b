// Takes a mixture between the caller's units and standardised ones.
#pragma once

#include "core/refuse.h"
#include "variational/conjugate.h"

namespace unmix::variational {

inline bool is_crossed(CovarianceType type) {
  return type == CovarianceType::kFull || type == CovarianceType::kTied;
}

inline std::size_t covariance_size(CovarianceType type, Index dimensions) {
  return is_crossed(type)                    ? dimensions * dimensions
         : type == CovarianceType::kDiagonal ? dimensions
                                             : 1;
}

/// What a covariance in standardised units is multiplied by to be in the caller's.
inline Matrix squared_scale(const Points& points) {
  return points.crossed ? Matrix(points.scale * points.scale.transpose())
                        : Matrix(points.scale.cwiseAbs2());
}

inline Matrix covariance_in(const double* values, CovarianceType type, const Points& points) {
  const Index d = points.dimensions();
  const Matrix given = type == CovarianceType::kSpherical
                           ? Matrix(Matrix::Constant(d, 1, *values))
                           : Matrix::Map(values, d, points.crossed ? d : 1);
  return given.cwiseQuotient(squared_scale(points));
}

inline void append_covariance(const Matrix& covariance, CovarianceType type, const Points& points,
                              std::vector<double>& out) {
  const Matrix values = covariance.cwiseProduct(squared_scale(points));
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

inline std::vector<NormalWishart> factors_of(const Clusters& clusters, const Points& points) {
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

}  // namespace unmix::variational
