// The conjugate factors of a Gaussian mixture: Normal-Wishart components, and their weights.
// Diagonal and spherical matrices are held as a column.
#pragma once

#include "variational/points.h"

namespace unmix::variational {

/// A weighted set of points.
struct Cloud {
  static Cloud from_statistics(const Eigen::RowVectorXd& statistics, const Points& points);
  Eigen::RowVectorXd statistics(const Points& points) const;

  double count;
  Vector mean;
  Matrix covariance;
};

struct NormalWishart {
  /// ln of its normalising integral over the precision.
  double log_wishart_normaliser(CovarianceType type) const;
  /// Of E ln N(x), on the features.
  Eigen::RowVectorXd expected_log_density(CovarianceType type, const Points& points) const;

  Vector mean;
  double mean_precision;
  double degrees;
  Matrix scatter;  ///< The inverse of the Wishart's scale; if spherical, its value in every row
};

/// q of each component, given the statistics of each.
std::vector<NormalWishart> posteriors_of(const Matrix& statistics, const NormalWishart& prior,
                                         CovarianceType type, const Points& points);

/// ln of the marginal likelihood of the points, were the responsibilities their true assignments.
double log_marginal(const std::vector<NormalWishart>& posteriors, const NormalWishart& prior,
                    CovarianceType type);

/// Components past those counted, up to `truncation`, are empty.
struct WeightFactor {
  WeightFactor(const Vector& counts, WeightPrior kind, double concentration, Index truncation);

  Vector mean;
  Vector expected_log;
  double log_marginal = 0;
};

}  // namespace unmix::variational
