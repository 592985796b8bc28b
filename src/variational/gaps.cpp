#include "variational/gaps.h"

#include "core/refuse.h"

namespace unmix::variational {

Gaps::Gaps(RowList<double> x, std::size_t count) : x_(x), starts_{0}, offset_(x.size()) {
  for (std::size_t point = 0; point < count; ++point) {
    for (std::size_t j = 0; j < x.size(); ++j) {
      if (std::abs(x[j][point]) < 1e100) continue;
      if (!std::isnan(x[j][point])) refuse("X contains infinity, or values too large to square");
      variables_.push_back(static_cast<Index>(j));
    }
    if (variables_.size() == starts_.back()) continue;
    points_.push_back(point);
    starts_.push_back(variables_.size());
  }
}

double Gaps::impute(std::size_t i, const NormalWishart& factor) {
  const Matrix& precision = factor.wishart->precision;
  const std::span<const Index> gaps = missing(i);
  const std::size_t at = points_[i];
  const std::size_t m = side_ = gaps.size();
  is_diagonal_ = precision.cols() == 1;
  factor_.resize(std::max(factor_.size(), is_diagonal_ ? m : m * m + m));
  for (const Index j : gaps) x_[j][at] = factor.mean[j];
  double determinant = 1, log_determinant = 0;
  const auto multiply_determinant = [&](double pivot) {
    determinant *= pivot;
    if (determinant > 1e60 || determinant < 1e-60)
      log_determinant += std::log(std::exchange(determinant, 1));
  };
  if (is_diagonal_) {
    for (std::size_t a = 0; a < m; ++a) multiply_determinant(factor_[a] = precision(gaps[a]));
    return log_determinant + std::log(determinant);
  }

  // These systems are mostly of one to three unknowns, where a library call is all overhead. Each
  // row of F makes one more variable orthogonal to those before it.
  auto offset = Vector::Map(offset_.data(), precision.rows());
  for (Index j = 0; j < offset.size(); ++j) offset[j] = x_[j][at] - factor.mean[j];
  double* const slope = &factor_[m * m];
  for (std::size_t a = 0; a < m; ++a) {
    const auto column = precision.col(gaps[a]);
    slope[a] = column.dot(offset);
    double* const row = &factor_[a * m];
    std::fill_n(row, a, 0);
    row[a] = 1;
    double pivot = column[gaps[a]];
    for (std::size_t b = 0; b < a; ++b) {
      double overlap = 0;
      for (std::size_t c = 0; c <= b; ++c) overlap += factor_[b * m + c] * column[gaps[c]];
      for (std::size_t c = 0; c <= b; ++c) row[c] -= overlap * factor_[b * m + c];
      pivot -= overlap * overlap;
    }
    pivot = std::max(pivot, 1e-14 * column[gaps[a]]);
    multiply_determinant(pivot);
    const double scale = 1 / std::sqrt(pivot);
    double step = 0;
    for (std::size_t c = 0; c <= a; ++c) step += (row[c] *= scale) * slope[c];
    for (std::size_t c = 0; c <= a; ++c) x_[gaps[c]][at] -= step * row[c];  // Eq. 1
  }
  return log_determinant + std::log(determinant);
}

double Gaps::covariance(std::size_t a, std::size_t b) const {
  if (is_diagonal_) return a == b ? 1 / factor_[a] : 0;
  double sum = 0;
  for (std::size_t c = a; c < side_; ++c) sum += factor_[c * side_ + a] * factor_[c * side_ + b];
  return sum;
}

}  // namespace unmix::variational
