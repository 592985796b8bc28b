// The moves follow Hughes and Sudderth (2013): each is run for a while, and then judged by the
// ELBO.
#include "variational/mixture_model.h"

#include <numbers>
#include <numeric>

#include "core/parallel.h"

namespace unmix::variational {
namespace {

Matrix without_row(const Matrix& matrix, Index row) {
  Matrix rest(matrix.rows() - 1, matrix.cols());
  rest.topRows(row) = matrix.topRows(row);
  rest.bottomRows(rest.rows() - row) = matrix.bottomRows(rest.rows() - row);
  return rest;
}

}  // namespace

void MixtureModel::initialise(int restart) {
  const MixtureSetting& s = *setting_;
  statistics_ =
      s.start.size() > 0 ? s.start : seed_statistics(s.points, s.first_components, s.seed, restart);
  sort_by_size();
}

WeightFactor MixtureModel::weights_of(const Matrix& statistics) const {
  return {statistics.col(0), setting_->weight_prior, setting_->concentration, setting_->truncation};
}

/// The stick-breaking prior favours the largest first. A component without any weight is dropped.
void MixtureModel::sort_by_size() {
  std::vector<Index> order(statistics_.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index k) { return statistics_(k, 0); });
  std::erase_if(order,
                [&](Index k) { return statistics_(k, 0) < 1e-13 * statistics_.col(0).sum(); });
  Matrix sorted = statistics_(order, Eigen::all);
  if (weights_of(sorted).log_marginal >= weights_of(statistics_).log_marginal - 1e-10)
    statistics_ = std::move(sorted);
  posteriors_ = posteriors_of(statistics_, setting_->prior, setting_->type, setting_->points);
}

void MixtureModel::update_factors() {
  const MixtureSetting& s = *setting_;
  heartbeat();
  Matrix coefficients(statistics_.rows(), statistics_.cols());
  for (Index k = 0; k < coefficients.rows(); ++k)
    coefficients.row(k) = posteriors_[k].expected_log_density(s.type, s.points);
  coefficients.col(0) += weights_of(statistics_).expected_log;
  Assignment assignment = assign(s.points, coefficients);
  const double entropy =
      assignment.log_normaliser - coefficients.cwiseProduct(assignment.statistics).sum();
  statistics_ = std::move(assignment.statistics);
  sort_by_size();
  elbo_ =
      log_marginal(posteriors_, s.prior, s.type) + weights_of(statistics_).log_marginal + entropy;
}

bool MixtureModel::try_move(double gain) {
  constexpr double kStalled = 0.05;
  if (!setting_->moves || exhausted_) return false;
  bool moved = false;
  if (gain > kStalled) {
    // Redundant components fade very slowly, so the obvious merges do not wait for convergence.
    if (++since_merging_ < 6) return false;
    since_merging_ = 0;
    while (try_merges(2, 4)) moved = true;
    return moved;
  }
  moved = try_merges(statistics_.rows(), 200) || try_deletions() || try_splits();
  exhausted_ = !moved;
  return moved;
}

bool MixtureModel::try_from(Matrix statistics, int most_iterations) {
  // A trial is given up when this many iterations at its present pace would not close the gap.
  constexpr double kPatience = 40;
  MixtureModel trial = *this;
  trial.statistics_ = std::move(statistics);
  trial.sort_by_size();
  const bool grows = trial.statistics_.rows() > statistics_.rows();
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    const double before = trial.elbo_;
    trial.update_factors();
    // A split must earn more than further iterations would have anyway.
    if (trial.elbo_ > elbo_ + (grows ? 1 : 0) && trial.statistics_.rows() != statistics_.rows()) {
      *this = std::move(trial);
      return true;
    }
    // Losing half a nat for each point of a typical component is past repair.
    if (!grows && elbo_ - trial.elbo_ > statistics_.col(0).mean() / 2 + 100) break;
    if (iteration > (grows ? 3 : 0) &&
        (trial.elbo_ > elbo_ + 1 ||
         kPatience * (trial.elbo_ - before) < std::max(elbo_ - trial.elbo_, 0.1)))
      break;
  }
  return false;
}

bool MixtureModel::try_merges(std::size_t most_pairs, int most_iterations) {
  const MixtureSetting& s = *setting_;
  const CovarianceType type = s.type == CovarianceType::kTied ? CovarianceType::kFull : s.type;
  const auto fit_of = [&](const Matrix& row) {
    return log_marginal(posteriors_of(row, s.prior, type, s.points), s.prior, type) +
           row(0) * std::log(row(0) + 1e-300);
  };
  const Index count = statistics_.rows();
  Vector alone(count);
  for (Index k = 0; k < count; ++k) alone[k] = fit_of(statistics_.row(k));
  // Pairs are ranked by what each point would lose, apart from the entropy of choosing between
  // them.
  std::vector<std::tuple<double, Index, Index>> pairs;
  for (Index b = 1; b < count; ++b) {
    for (Index a = 0; a < b; ++a) {
      const Matrix merged = statistics_.row(a) + statistics_.row(b);
      pairs.emplace_back((alone[a] + alone[b] - fit_of(merged)) /
                             (std::min(statistics_(a, 0), statistics_(b, 0)) + 1),
                         a, b);
    }
  }
  std::ranges::sort(pairs);
  pairs.resize(std::min(pairs.size(), most_pairs));
  return std::ranges::any_of(pairs, [&](const auto& pair) {
    const auto [loss, a, b] = pair;
    Matrix merged = without_row(statistics_, b);
    merged.row(a) += statistics_.row(b);
    return try_from(std::move(merged), most_iterations);
  });
}

bool MixtureModel::try_deletions() {
  for (Index k = statistics_.rows(); statistics_.rows() > 1 && k-- > 0;) {
    if (try_from(without_row(statistics_, k), 200)) return true;
  }
  return false;
}

/// Cuts a component in two across its longest axis.
bool MixtureModel::try_splits() {
  const Points& points = setting_->points;
  for (Index k = 0; statistics_.rows() < setting_->truncation && k < statistics_.rows(); ++k) {
    Cloud half = Cloud::from_statistics(statistics_.row(k), points);
    if (half.count < 4) continue;
    Vector shift = Vector::Zero(points.dimensions());
    if (points.crossed) {
      const Eigenpairs<double> axes(half.covariance);
      shift = axes.vectors.rightCols(1) *
              std::sqrt(std::max(axes.values.maxCoeff(), 0.0) * 2 / std::numbers::pi);
      half.covariance -= shift * shift.transpose();
    } else {
      Index axis = 0;
      const double variance = half.covariance.col(0).maxCoeff(&axis);
      shift[axis] = std::sqrt(std::max(variance, 0.0) * 2 / std::numbers::pi);
      half.covariance -= shift.cwiseAbs2();
    }
    half.count /= 2;
    Matrix split = statistics_;
    split.conservativeResize(split.rows() + 1, Eigen::NoChange);
    half.mean += shift;
    split.row(k) = half.statistics(points);
    half.mean -= 2 * shift;
    split.bottomRows(1) = half.statistics(points);
    if (try_from(std::move(split), 100)) return true;
  }
  return false;
}

}  // namespace unmix::variational
