// A table as a mixture sees it.
#pragma once

#include <span>
#include <vector>

#include "core/dense.h"
#include "simd/product.h"
#include "simd/random.h"
#include "unmix/array.h"

namespace unmix::variational {

/// The rows of `data`, as (x - centre) / scale. NaN is a missing cell.
struct Points {
  Index size() const { return data.shape()[0]; }
  Index dimensions() const { return centre.size(); }
  double weight(Index row) const { return weights != nullptr ? weights[row] : 1; }
  std::vector<Index> rows_with_weight() const;
  double total_weight() const {
    return weights != nullptr ? Vector::Map(weights, size()).sum() : static_cast<double>(size());
  }

  ArrayView data;
  const double* weights;  ///< Or null
  Vector centre;
  Vector scale;
  Vector covariance_floor;  ///< The variance of the noise that each value is taken to carry
  int threads;
};

/// The rows of a matrix that is already centred and scaled.
Points points_in(const Matrix& values, const double* weights, const Vector& covariance_floor,
                 int threads = 1);

/// A copy of some points, already centred and scaled.
struct Sample {
  Sample(const Points& from, std::span<const Index> rows);
  /// All the points, or one from each of `most` equal stretches.
  static Sample at_most(Index most, const Points& from, RandomStream& random);

  Points points(int threads = 1) const {
    return points_in(values, weights.data(), covariance_floor, threads);
  }
  /// How many times a typical row is there, if rows repeat more often than the columns' own
  /// values would make them. Otherwise 1.
  double copies_of_a_row() const;

  Matrix values;  ///< A point is a row
  Vector weights;
  Vector covariance_floor;
};

/// Centres each column on its median, scales it by a robust deviation, and gives it a floor of
/// `regularisation` plus its resolution. With `one_scale`, spheres stay spheres.
Points standardised(const ArrayView& data, const double* weights, double regularisation,
                    bool one_scale, int threads);

}  // namespace unmix::variational
