#include "variational/points.h"

#include "core/refuse.h"

namespace unmix::variational {
namespace {

double cell(const ArrayView& data, Index row, Index column) {
  const std::byte* const at =
      data.data() + row * data.byte_strides()[0] + column * data.byte_strides()[1];
  return is_single(data.type()) ? *reinterpret_cast<const float*>(at)
                                : *reinterpret_cast<const double*>(at);
}

/// The distances between pairs of a column's values. Their quantiles ignore sentinels, as a median
/// deviation does, and unlike it they are not 0 when most of the values are equal.
class PairDistances {
 public:
  /// Each value with its weight.
  explicit PairDistances(std::vector<std::pair<double, double>> cells) {
    std::ranges::sort(cells);
    for (const auto& [value, weight] : cells) {
      if (levels_.empty() || value > levels_.back()) {
        levels_.push_back(value);
        below_.push_back(below_.back());
      }
      // A weight counts as repeats, which are tied with each other too.
      const double equal = below_.back() - below_[below_.size() - 2];
      tied += weight * (equal + std::max(weight - 1, 0.0) / 2);
      unequal += weight * below_[below_.size() - 2];
      below_.back() += weight;
    }
  }

  double median() const {
    return levels_[std::ranges::lower_bound(below_, below_.back() / 2) - below_.begin() - 1];
  }

  double least_step() const {
    double step = HUGE_VAL;
    for (std::size_t i = 1; i < levels_.size(); ++i)
      step = std::min(step, levels_[i] - levels_[i - 1]);
    return step;
  }

  /// The least distance within which so many unequal pairs lie, to about 4%.
  double distance_holding(double pairs) const {
    double low = least_step(), high = levels_.back() - levels_.front();
    for (int step = 0; step < 20 && high > 1.04 * low; ++step) {
      const double middle = std::sqrt(low) * std::sqrt(high);
      (pairs_within(middle) >= pairs ? high : low) = middle;
    }
    return high;
  }

  double tied = 0;
  double unequal = 0;

 private:
  double pairs_within(double distance) const {
    double pairs = 0;
    for (std::size_t i = 1, first = 0; i < levels_.size(); ++i) {
      // The margin keeps rounding from deciding whether a step of a grid is within the distance.
      while (levels_[i] - levels_[first] > (1 + 1e-6) * distance) ++first;
      pairs += (below_[i + 1] - below_[i]) * (below_[i] - below_[first]);
    }
    return pairs;
  }

  std::vector<double> levels_;
  std::vector<double> below_ = {0};  ///< The weight under each level, and then all of it
};

struct ColumnProfile {
  double median;
  double deviation;  ///< 0 for a constant
  /// As many pairs of values differ by no more than this as are tied: the step of a rounded column
  /// or a flag, and 0 for a continuous one. A density could otherwise gain without limit by giving
  /// each repeated value a component of no width.
  double resolution;
};

ColumnProfile profile_of(const Points& all, const Sample& sample, Index column) {
  constexpr double kMedianDistanceOfAGaussian = 0.954;
  std::vector<std::pair<double, double>> cells;
  for (Index i = 0; i < sample.values.rows(); ++i) {
    if (std::isfinite(sample.values(i, column)) && sample.weights[i] > 0)
      cells.emplace_back(sample.values(i, column), sample.weights[i]);
  }
  // The sample can miss every value of a column that is nearly constant or nearly empty.
  const auto is_new = [&](double value) { return cells.empty() || value != cells[0].first; };
  if (std::ranges::none_of(cells, is_new, [](auto each) { return each.first; })) {
    const std::size_t most = cells.size() + 32;
    for (Index row = 0; row < all.size() && cells.size() < most; ++row) {
      const double value = cell(all.data, row, column);
      if (std::isfinite(value) && all.weight(row) > 0 && is_new(value))
        cells.emplace_back(value, all.weight(row));
    }
  }
  if (cells.empty()) refuse("column ", column, " of X has no finite value; leave it out");
  const PairDistances pairs(std::move(cells));
  if (pairs.unequal == 0) return {pairs.median(), 0, 0};
  const double typical = pairs.distance_holding(pairs.unequal / 2);
  const double deviation = typical / kMedianDistanceOfAGaussian;
  if (pairs.tied == 0) return {pairs.median(), deviation, 0};
  // Where a column is nearly a copy of another, rounding leaves rows on lines that are a step
  // apart. Two steps blur those, and cost nothing if they are fine beside the column's spread.
  const double two_fine_steps = std::min(2 * pairs.least_step(), typical / 8);
  return {pairs.median(), deviation,
          std::clamp(pairs.distance_holding(pairs.tied), two_fine_steps, typical)};
}

}  // namespace

std::vector<Index> Points::rows_with_weight() const {
  std::vector<Index> rows;
  for (Index row = 0; row < size(); ++row) {
    if (weight(row) > 0) rows.push_back(row);
  }
  return rows;
}

Sample::Sample(const Points& from, std::span<const Index> rows)
    : values(std::ssize(rows), from.dimensions()),
      weights(std::ssize(rows)),
      covariance_floor(from.covariance_floor) {
  for (Index j = 0; j < values.cols(); ++j) {
    const double centre = from.centre[j], inverse = 1 / from.scale[j];
    for (Index i = 0; i < values.rows(); ++i)
      values(i, j) = (cell(from.data, rows[i], j) - centre) * inverse;
  }
  for (Index i = 0; i < values.rows(); ++i) weights[i] = from.weight(rows[i]);
}

Sample Sample::at_most(Index most, const Points& from, RandomStream& random) {
  std::vector<Index> rows = from.rows_with_weight();
  const std::size_t count = rows.size(), wanted = most;
  if (count <= wanted) return {from, rows};
  // A fixed stride could fall in step with a table whose groups take turns.
  for (std::size_t i = 0; i < wanted; ++i) {
    const std::size_t first = i * count / wanted;
    rows[i] = rows[first + random.below((i + 1) * count / wanted - first)];
  }
  return {from, std::span(rows).first(wanted)};
}

double Sample::copies_of_a_row() const {
  constexpr double kBeyondChance = 100;
  // The weight of each distinct key.
  const auto tally = [&](const Vector& keys) {
    std::vector<std::pair<double, double>> rows(keys.size());
    for (Index i = 0; i < keys.size(); ++i) rows[i] = {keys[i], weights[i]};
    std::ranges::sort(rows);
    std::vector<double> totals;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i == 0 || rows[i].first != rows[i - 1].first) totals.push_back(0);
      totals.back() += rows[i].second;
    }
    return Vector(Vector::Map(totals.data(), std::ssize(totals)));
  };
  const auto column = [&](Index j) -> Vector {
    return values.col(j).array().isFinite().select(values.col(j), 0);
  };
  // Rows that differ all but surely differ in a projection with incommensurate weights.
  Vector projection = Vector::Zero(values.rows());
  for (Index j = 0; j < values.cols(); ++j)
    projection += std::sin(static_cast<double>(j + 1)) * column(j);
  const Vector rows = tally(projection);
  const auto distinct = static_cast<double>(rows.size());
  // Kish's design effect. One row that fills much of the table is a cluster, and is not counted so.
  const Vector capped = rows.cwiseMin(4 * rows.mean());
  const double copies = capped.squaredNorm() / capped.sum();
  double combinations = 1;
  for (Index j = 0; j < values.cols() && rows.mean() > 1.1; ++j) {
    combinations *= static_cast<double>(tally(column(j)).size());
    if (combinations > kBeyondChance * distinct) return std::max(copies, 1.0);
  }
  return 1;
}

Points points_in(const Matrix& values, const double* weights, const Vector& covariance_floor,
                 int threads) {
  constexpr auto kBytes = static_cast<std::ptrdiff_t>(sizeof(double));
  return {{values.data(),
           ElementType::kFloat64,
           {values.rows(), values.cols()},
           {kBytes, kBytes * values.rows()}},
          weights,
          Vector::Zero(values.cols()),
          Vector::Ones(values.cols()),
          covariance_floor,
          threads};
}

Points standardised(const ArrayView& data, const double* weights, double regularisation,
                    bool one_scale, int threads) {
  constexpr Index kRowsProfiled = 512;
  // Of the squared step. Under 1/6, splitting on an unrelated one-hot category would raise the
  // ELBO.
  constexpr double kNoiseOfAStep = 0.2;
  const Index d = data.shape()[1];
  Points points{data, weights, Vector::Zero(d), Vector::Ones(d), Vector::Zero(d), threads};
  RandomStream random(0, 0);
  const Sample sample = Sample::at_most(kRowsProfiled, points, random);
  Vector centre(d), scale(d), resolution(d);
  for (Index j = 0; j < d; ++j) {
    const ColumnProfile profile = profile_of(points, sample, j);
    centre[j] = profile.median;
    scale[j] = profile.deviation;
    resolution[j] = profile.resolution;
  }
  if (one_scale) scale.setConstant(scale.stableNorm() / std::sqrt(d));
  points.centre = centre;
  points.scale = (scale.array() > 0).select(scale, centre.cwiseAbs().cwiseMax(1));
  if (!(points.scale.maxCoeff() < 1e140 && points.scale.minCoeff() > 1e-140))
    refuse("X has a column whose spread is too large or too small to square");
  if (regularisation > 0) {
    points.covariance_floor =
        regularisation + kNoiseOfAStep * (resolution.array() / points.scale.array()).square();
  }
  return points;
}

}  // namespace unmix::variational
