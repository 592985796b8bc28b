// The conjugate factors of a Gaussian mixture: Normal-Wishart components, and their weights. For
// points of count n, mean x and scatter S, the prior (m, beta, nu, Psi) gives the posterior
//
//   beta' = beta + n,   m' = (beta m + n x) / beta',   nu' = nu + n        (1)
//   Psi' = Psi + S + (beta n / beta') (x - m)(x - m)'                      (2)
//
// Diagonal and spherical matrices are held as a column.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "core/dense.h"
#include "unmix/cluster.h"

namespace unmix::variational {

inline bool is_full(CovarianceType type) {
  return type == CovarianceType::kFull || type == CovarianceType::kTied;
}

inline Vector diagonal_of(const Matrix& matrix) {
  return matrix.cols() > 1 ? Vector(matrix.diagonal()) : Vector(matrix);
}

Vector times(const Matrix& matrix, const Vector& vector);
/// matrix^-1 vector, or 0 if the matrix is not positive definite.
Vector solved(const Matrix& matrix, const Vector& vector);
void add_square(double weight, const Vector& vector, Matrix& scatter);

/// A weighted set of points.
struct Cloud {
  Cloud merged_with(const Cloud& other) const;

  double count;
  Vector mean;
  Matrix scatter;  ///< About the mean
};

/// The distribution of a precision.
struct Wishart {
  Wishart(double degrees, Matrix scatter, CovarianceType type);
  /// ln |E precision| - E ln |precision|, which falls to 0 as the degrees rise.
  static double jensen_gap(double degrees, Index dimensions, CovarianceType type);
  double squared_distance(const Vector& offset) const {
    return times(whitener, offset).squaredNorm();
  }
  /// W (x - centre) for each row x. A missing cell is taken to be at the centre.
  Matrix whitened(const Eigen::Ref<const Matrix>& rows, const Vector& centre) const;

  double degrees;
  Matrix scatter;    ///< The inverse of its scale; if spherical, that value in every row
  Matrix precision;  ///< The mean
  Matrix whitener;   ///< Lower-triangular W, with W'W the mean
  double expected_log_determinant;
  double log_normaliser;
};

struct NormalWishart {
  /// What a cloud adds to the scatter in Eq. 2.
  Matrix scatter_from(const Cloud& cloud, CovarianceType type) const;

  Vector mean;
  double mean_precision;
  std::shared_ptr<const Wishart> wishart;  ///< Tied components share one
};

struct Posteriors {
  Posteriors(const std::vector<Cloud>& clouds, const NormalWishart& prior, CovarianceType type);

  std::vector<NormalWishart> factors;
  double log_marginal = 0;  ///< Of the points, were the clouds their true partition
};

struct WeightModel {
  /// A component's term in the log marginal, among about so many, whatever their order.
  double log_marginal_of_one(double count, std::size_t components) const;

  /// With the concentration at which these clouds have the highest log marginal, if it is learned.
  WeightModel learned_from(const std::vector<Cloud>& clouds) const;

  WeightPrior kind;
  double concentration;  ///< If it is learned, the least
  Index truncation;
  bool learns = false;
};

/// Components past those counted, up to the truncation, are empty.
struct WeightFactor {
  WeightFactor(const std::vector<Cloud>& clouds, const WeightModel& model);

  Vector mean;
  Vector expected_log;
  double log_marginal = 0;
};

}  // namespace unmix::variational
