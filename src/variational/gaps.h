// The missing cells of a block of points. Under a Gaussian of precision L, those of one point, M,
// given the others, O, are Gaussian too:
//
//   covariance = L_MM^-1,   mean = mu_M - L_MM^-1 L_MO (x_O - mu_O)        (1)
//
// With that mean in their place, the point's Mahalanobis distance is that of its marginal.
#pragma once

#include "simd/product.h"
#include "variational/conjugate.h"

namespace unmix::variational {

class Gaps {
 public:
  Gaps() = default;
  /// `x` has a row for each variable. It refuses values that cannot be squared.
  Gaps(RowList<double> x, std::size_t count);

  /// The number of points that lack something. The rest of this class counts only those.
  std::size_t size() const { return points_.size(); }
  std::size_t point(std::size_t i) const { return points_[i]; }
  std::span<const Index> missing(std::size_t i) const {
    return {&variables_[starts_[i]], starts_[i + 1] - starts_[i]};
  }

  /// Writes the mean of Eq. 1 into the gaps, and returns ln |L_MM|.
  double impute(std::size_t i, const NormalWishart& factor);
  /// An entry of the covariance of Eq. 1, for the point last imputed, with a >= b.
  double covariance(std::size_t a, std::size_t b) const;

 private:
  RowList<double> x_;
  std::vector<std::size_t> points_;
  std::vector<std::size_t> starts_;
  std::vector<Index> variables_;
  std::vector<double> offset_;
  std::vector<double> factor_;  ///< Lower-triangular F, row by row, with F'F the covariance
  std::size_t side_ = 0;
  bool is_diagonal_ = false;
};

}  // namespace unmix::variational
