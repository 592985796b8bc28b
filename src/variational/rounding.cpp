#include "variational/rounding.h"

#include "core/parallel.h"
#include "core/read.h"

namespace unmix::variational {
namespace {

/// The step, if the values mostly sit on neighbouring levels of a grid. Two levels are labels.
double grid_step(std::vector<double> values) {
  constexpr double kFinestThatMatters = 0.1;
  std::ranges::sort(values);
  const std::size_t count = values.size();
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.size() < 3 || 3 * values.size() > count) return 0;
  const auto levels = Eigen::ArrayXd::Map(values.data(), std::ssize(values));
  const Eigen::ArrayXd gaps = levels.tail(levels.size() - 1) - levels.head(levels.size() - 1);
  const double step = gaps.minCoeff();
  return step > kFinestThatMatters && 2 * (gaps < 1.01 * step).count() > gaps.size() ? step : 0;
}

}  // namespace

Vector rounding_variance(const Points& points) {
  constexpr std::size_t kMostRows = 500;
  const std::size_t samples = points.data.shape()[0];
  const std::size_t stride = divide_up(samples, kMostRows);
  Matrix rows(points.dimensions(), divide_up(samples, stride));
  Index count = 0;
  for (std::size_t row = 0; row < samples; row += stride) {
    if (points.weights == nullptr || points.weights[row] > 0)
      read_row(points.data, row, 1, 1, &rows(0, count++));
  }
  Vector variances(points.dimensions());
  for (Index j = 0; j < variances.size(); ++j) {
    const Vector column = rows.row(j).head(count) / points.scale[j];
    variances[j] = std::pow(grid_step({column.begin(), column.end()}), 2) / 12;
  }
  return variances;
}

}  // namespace unmix::variational
