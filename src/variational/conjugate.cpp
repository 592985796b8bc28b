#include "variational/conjugate.h"

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/refuse.h"

namespace unmix::variational {
namespace {

using Eigen::numext::digamma;
using Eigen::numext::lgamma;

/// The sum of `term` over the Gamma variates that make up a determinant (Bartlett's decomposition).
/// It is given the shape of each.
template <class Term>
double sum_over_pivots(double degrees, Index dimensions, CovarianceType type, const Term& term) {
  const auto d = static_cast<double>(dimensions);
  if (type == CovarianceType::kSpherical) return term(d * degrees / 2);
  if (type == CovarianceType::kDiagonal) return d * term(degrees / 2);
  double sum = 0;
  for (Index i = 0; i < dimensions; ++i) sum += term((degrees - static_cast<double>(i)) / 2);
  return sum;
}

}  // namespace

void add_square(double weight, const Vector& vector, Matrix& scatter) {
  if (scatter.cols() == 1) {
    scatter += weight * vector.cwiseAbs2();
    return;
  }
  for (Index j = 0; j < vector.size(); ++j) scatter.col(j) += weight * vector[j] * vector;
}

Vector times(const Matrix& matrix, const Vector& vector) {
  return matrix.cols() > 1 ? Vector(matrix * vector) : Vector(matrix.cwiseProduct(vector));
}

Vector solved(const Matrix& matrix, const Vector& vector) {
  if (matrix.cols() == 1) return vector.cwiseQuotient(matrix);
  const std::optional<Matrix> factor = inverse_factor(matrix);
  return factor ? Vector(factor->transpose() * (*factor * vector)) : Vector(0 * vector);
}

Cloud Cloud::merged_with(const Cloud& other) const {
  const double share = other.count / (count + other.count);
  Cloud merged{count + other.count, (1 - share) * mean + share * other.mean,
               scatter + other.scatter};
  add_square(count * share, other.mean - mean, merged.scatter);
  return merged;
}

double Wishart::jensen_gap(double degrees, Index dimensions, CovarianceType type) {
  const auto d = static_cast<double>(dimensions);
  const double pooled = type == CovarianceType::kSpherical ? d : 1;
  return d * std::log(pooled * degrees / 2) -
         pooled * sum_over_pivots(degrees, dimensions, type, [](double a) { return digamma(a); });
}

Wishart::Wishart(double degrees, Matrix given_scatter, CovarianceType type)
    : degrees(degrees), scatter(std::move(given_scatter)) {
  const Index d = scatter.rows();
  std::optional<Matrix> factor;
  if (scatter.cols() > 1)
    factor = inverse_factor<double>(scatter / degrees);
  else if (scatter.minCoeff() > 0)
    factor = (degrees / scatter.array()).sqrt();
  if (!factor) refuse("a covariance is not positive definite; if it was fitted, raise reg_covar");
  whitener = std::move(*factor);
  precision = scatter.cols() > 1 ? inner(whitener, whitener) : Matrix(whitener.cwiseAbs2());
  const double log_determinant = 2 * diagonal_of(whitener).array().log().sum();
  expected_log_determinant = log_determinant - jensen_gap(degrees, d, type);
  const auto size = static_cast<double>(d);
  const double pooled = type == CovarianceType::kSpherical ? size : 1;
  log_normaliser = sum_over_pivots(degrees, d, type, [](double a) { return lgamma(a); }) +
                   degrees / 2 * (log_determinant - size * std::log(pooled * degrees / 2));
}

Matrix Wishart::whitened(const Eigen::Ref<const Matrix>& rows, const Vector& centre) const {
  Matrix offsets = rows.rowwise() - centre.transpose();
  offsets = offsets.array().isNaN().select(0, offsets);
  return whitener.cols() > 1 ? outer(offsets, whitener)
                             : Matrix(offsets * whitener.col(0).asDiagonal());
}

Matrix NormalWishart::scatter_from(const Cloud& cloud, CovarianceType type) const {
  Matrix scatter = cloud.scatter;
  add_square(mean_precision * cloud.count / (mean_precision + cloud.count), cloud.mean - mean,
             scatter);
  // Beside a sentinel such as 1e30, all else is lost in the rounding of that square.
  if (scatter.cols() > 1) scatter.diagonal() *= 1 + 1e-11;
  if (type == CovarianceType::kSpherical) scatter.setConstant(scatter.mean());
  return scatter;
}

Posteriors::Posteriors(const std::vector<Cloud>& clouds, const NormalWishart& prior,
                       CovarianceType type) {
  const auto d = static_cast<double>(prior.mean.size());
  const Wishart& before = *prior.wishart;
  const auto updated_by = [&](std::span<const Cloud> some) {
    double degrees = before.degrees;
    Matrix scatter = before.scatter;
    for (const Cloud& cloud : some) {
      degrees += cloud.count;
      scatter += prior.scatter_from(cloud, type);  // Eq. 2
    }
    auto wishart = std::make_shared<const Wishart>(degrees, std::move(scatter), type);
    log_marginal += wishart->log_normaliser - before.log_normaliser;
    return wishart;
  };
  const auto tied = type == CovarianceType::kTied ? updated_by(clouds) : nullptr;
  for (const Cloud& cloud : clouds) {
    const double precision = prior.mean_precision + cloud.count;
    factors.push_back({(prior.mean_precision * prior.mean + cloud.count * cloud.mean) / precision,
                       precision, tied ? tied : updated_by({&cloud, 1})});  // Eq. 1
    log_marginal +=
        d / 2 *
        (std::log(prior.mean_precision / precision) - cloud.count * std::log(2 * std::numbers::pi));
  }
}

double WeightModel::log_marginal_of_one(double count, std::size_t components) const {
  if (kind == WeightPrior::kDirichlet) return lgamma(concentration + count) - lgamma(concentration);
  // The process's partition has a factor of concentration (n - 1)!, and the sticks have an order.
  return lgamma(std::max(count, 1.0)) + std::log(concentration / static_cast<double>(components));
}

WeightModel WeightModel::learned_from(const std::vector<Cloud>& clouds) const {
  WeightModel model{kind, concentration, truncation};
  const Index sticks = std::min(std::ssize(clouds), truncation - 1);
  for (int step = 0; learns && sticks > 1 && step < 20; ++step) {
    const double before = model.concentration;
    double rest = before, slope = 0;
    for (Index k = std::ssize(clouds); k-- > 0; rest += clouds[k].count) {
      if (k < sticks) slope += digamma(1 + clouds[k].count + rest) - digamma(rest);
    }
    // MacKay's form is much the faster: the pole of a last stick, with nothing after it, cancels.
    const double empty = sticks == std::ssize(clouds) ? 1 : 0;
    model.concentration =
        std::max((static_cast<double>(sticks) - empty) / (slope - empty / before), concentration);
    if (std::abs(model.concentration - before) < 1e-5 * before) break;
  }
  return model;
}

WeightFactor::WeightFactor(const std::vector<Cloud>& clouds, const WeightModel& model)
    : mean(std::ssize(clouds)), expected_log(std::ssize(clouds)) {
  const auto [kind, concentration, truncation, learns] = model;
  Vector counts(mean.size());
  std::ranges::transform(clouds, counts.begin(), &Cloud::count);
  double rest = counts.sum();
  if (kind == WeightPrior::kDirichlet) {
    const double all = concentration * static_cast<double>(truncation);
    log_marginal = lgamma(all) - lgamma(all + rest);
    for (Index k = 0; k < counts.size(); ++k) {
      mean[k] = (concentration + counts[k]) / (all + rest);
      expected_log[k] = digamma(concentration + counts[k]) - digamma(all + rest);
      log_marginal += lgamma(concentration + counts[k]) - lgamma(concentration);
    }
    return;
  }
  // Each component breaks a Beta share off the stick, and the last takes all that is left.
  double left = 1;
  double log_left = 0;
  for (Index k = 0; k < counts.size(); ++k) {
    rest = std::max(rest - counts[k], 0.0);
    const double a = 1 + counts[k];
    const double b = concentration + rest;
    const bool last = k + 1 == truncation;
    mean[k] = last ? left : left * a / (a + b);
    expected_log[k] = last ? log_left : log_left + digamma(a) - digamma(a + b);
    left *= b / (a + b);
    log_left += digamma(b) - digamma(a + b);
    if (!last) log_marginal += lgamma(a) + lgamma(b) - lgamma(a + b) + std::log(concentration);
  }
}

}  // namespace unmix::variational
