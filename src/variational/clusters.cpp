// What a fitted mixture says of new data.
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/large_memory.h"
#include "simd/samples.h"
#include "variational/gaps.h"
#include "variational/mixture_units.h"

namespace unmix {
namespace {

using namespace variational;
using Eigen::ArrayXd;

/// ln of a component's predictive density at each row of x, which `gaps` refers to.
ArrayXd student_t(const NormalWishart& factor, CovarianceType type,
                  const Eigen::Ref<const Matrix>& x, Gaps& gaps) {
  const Wishart& wishart = *factor.wishart;
  const auto d = static_cast<double>(x.cols());
  const double freedom = is_full(type)                       ? wishart.degrees + 1 - d
                         : type == CovarianceType::kDiagonal ? wishart.degrees
                                                             : wishart.degrees * d;
  // The predictive's scale is the mean covariance times this, over the degrees of freedom.
  const double spread =
      (1 + 1 / factor.mean_precision) * (is_full(type) ? wishart.degrees : freedom);
  // A diagonal precision gives a product of densities, and any other one density of all the cells.
  const bool is_product = type == CovarianceType::kDiagonal;
  const auto log_constant = [&](double size) {
    const double each = is_product ? 1 : size;
    return (is_product ? size : 1) *
               (Eigen::numext::lgamma((freedom + each) / 2) - Eigen::numext::lgamma(freedom / 2)) -
           size / 2 * std::log(std::numbers::pi * spread);
  };
  const double log_root = diagonal_of(wishart.whitener).array().log().sum();
  ArrayXd sizes = ArrayXd::Constant(x.rows(), d);
  ArrayXd constants = ArrayXd::Constant(x.rows(), log_constant(d) + log_root);
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const auto row = static_cast<Index>(gaps.point(i));
    sizes[row] -= static_cast<double>(gaps.missing(i).size());
    constants[row] = log_constant(sizes[row]) + log_root - gaps.impute(i, factor) / 2;
  }
  const Matrix whitened = wishart.whitened(x, factor.mean);
  ArrayXd sums = ArrayXd::Zero(x.rows());
  for (const auto& column : whitened.colwise()) {
    const auto squares = column.array().square() * (1 / spread);
    is_product ? sums += (squares + 1).log() : sums += squares;
  }
  if (is_product) return constants - (freedom + 1) / 2 * sums;
  return constants - (freedom + sizes) / 2 * (sums + 1).log();
}

}  // namespace

std::vector<double> Clusters::responsibilities(const ArrayView& data,
                                               const Execution& execution) const {
  const Points points = points_near(*this, data, execution.threads);
  const Components components = components_of(*this, points);
  std::vector<double> result;
  resize_output(result, data.shape()[0] * weights.size());
  if (!result.empty()) assign(points, components, false, {.responsibilities = result.data()});
  return result;
}

std::vector<double> Clusters::log_density(const ArrayView& data, const Execution& execution) const {
  constexpr std::size_t kBlock = 1024;
  const Points points = points_near(*this, data, 1);
  const std::vector<NormalWishart> factors = components_of(*this, points).factors;
  const ArrayXd log_scale = points.scale.array().log();
  std::vector<double> result(data.shape()[0]);
  run_tasks(divide_up(result.size(), kBlock), result.size(), execution, [&](std::size_t block) {
    const std::size_t count = std::min(kBlock, result.size() - block * kBlock);
    Matrix room(padded<double>(count), points.dimensions());
    const std::vector<double*> columns = columns_of(room);
    load_samples<double>(data, block * kBlock, count, columns);
    auto x = room.topRows(static_cast<Index>(count));
    x = (x.rowwise() - points.centre.transpose()) * points.scale.cwiseInverse().asDiagonal();
    Gaps gaps(columns, count);
    Eigen::ArrayXXd terms(x.rows(), factors.size());
    for (Index k = 0; k < terms.cols(); ++k)
      terms.col(k) = student_t(factors[k], type, x, gaps) + std::log(weights[k]);
    // Eigen vectorises these by columns, and not as reductions of rows.
    ArrayXd peak = terms.col(0), mass = ArrayXd::Zero(x.rows());
    for (const auto& column : terms.colwise()) peak = peak.max(column);
    for (const auto& column : terms.colwise()) mass += (column - peak).max(-100).exp();
    double* const out = &result[block * kBlock];
    ArrayXd::Map(out, x.rows()) = peak + mass.log() - log_scale.sum();
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      for (const Index j : gaps.missing(i)) out[gaps.point(i)] += log_scale[j];
    }
  });
  return result;
}

}  // namespace unmix
