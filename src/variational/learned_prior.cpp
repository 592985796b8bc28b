#include "variational/learned_prior.h"

namespace unmix::variational {
namespace {

/// Components are expected to be at least as far apart as they are wide.
constexpr double kMostMeanPrecision = 1;

/// With the fewest, a new point has a Cauchy distribution. Alike components would take the degrees
/// to infinity, ever more slowly and for next to no gain.
std::pair<double, double> range_of_degrees(Index dimensions, CovarianceType type) {
  const auto d = static_cast<double>(dimensions);
  return {is_full(type) ? d : 1, 10 * (is_full(type) ? d + 1 : 4)};
}

/// Eq. 4, by bisection.
double degrees_for(double gap, Index dimensions, CovarianceType type) {
  auto [low, high] = range_of_degrees(dimensions, type);
  for (int step = 0; step < 24; ++step) {
    const double middle = std::sqrt(low * high);
    (Wishart::jensen_gap(middle, dimensions, type) > gap ? low : high) = middle;
  }
  return low;
}

std::shared_ptr<const Wishart> wishart_expecting(const Vector& variances, double degrees,
                                                 CovarianceType type) {
  const Vector scatter = degrees * variances;
  return std::make_shared<const Wishart>(
      degrees, is_full(type) ? Matrix(scatter.asDiagonal()) : Matrix(scatter), type);
}

}  // namespace

NormalWishart first_prior(const std::vector<Cloud>& clouds, const HeldPrior& held,
                          CovarianceType type) {
  const Index d = clouds[0].mean.size();
  // A geometric mean, which a cloud that holds a sentinel hardly moves. One more point, of unit
  // variance, stands in for clouds that have too few.
  Eigen::ArrayXd logs = Eigen::ArrayXd::Zero(d);
  double total = 1;
  for (const Cloud& cloud : clouds) {
    if (cloud.count <= 1) continue;
    logs += (cloud.count - 1) * (diagonal_of(cloud.scatter).array() / cloud.count + 1e-12).log();
    total += cloud.count - 1;
  }
  Vector variances = (logs / total).exp();
  if (type == CovarianceType::kSpherical) variances.setConstant(variances.mean());
  const double degrees = held.degrees.value_or(range_of_degrees(d, type).second);
  return {held.mean.value_or(Vector::Zero(d)),
          held.mean_precision.value_or(std::min(variances.mean(), kMostMeanPrecision)),
          held.wishart ? held.wishart : wishart_expecting(variances, degrees, type)};
}

NormalWishart learned_prior(const std::vector<NormalWishart>& posteriors, const HeldPrior& held,
                            CovarianceType type) {
  const Index d = posteriors[0].mean.size();
  const auto count = static_cast<double>(posteriors.size());
  Matrix precision = Matrix::Zero(d, posteriors[0].wishart->precision.cols());
  Vector weighted_mean = Vector::Zero(d);
  double log_determinant = 0;
  for (const NormalWishart& each : posteriors) {
    precision += each.wishart->precision / count;
    weighted_mean += times(each.wishart->precision, each.mean) / count;
    log_determinant += each.wishart->expected_log_determinant / count;
  }

  NormalWishart prior{held.mean ? *held.mean : solved(precision, weighted_mean), 0,  // Eq. 1
                      held.wishart};

  double spread = 0;
  for (const NormalWishart& each : posteriors) {
    spread += 1 / each.mean_precision +
              each.wishart->squared_distance(each.mean - prior.mean) / static_cast<double>(d);
  }
  prior.mean_precision =
      held.mean_precision.value_or(std::min(count / spread, kMostMeanPrecision));  // Eq. 2

  if (held.wishart) return prior;
  const Vector variances = diagonal_of(precision).cwiseInverse();
  const double degrees =
      held.degrees ? *held.degrees
                   : degrees_for(-variances.array().log().sum() - log_determinant, d, type);
  prior.wishart = wishart_expecting(variances, degrees, type);  // Eq. 3
  return prior;
}

}  // namespace unmix::variational
