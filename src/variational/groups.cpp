#include "variational/groups.h"

#include <numeric>

#include "core/parallel.h"

namespace unmix::variational {
namespace {

using Eigen::ArrayXd;
constexpr Index kSteps = 17;
/// A density that falls by less than this is flat for practical purposes, and one that falls by
/// more than the second is no ripple.
const double kLogShallow = std::log(0.85);
const double kLogDeep = std::log(0.4);

struct Pass {
  std::size_t a;
  std::size_t b;
  Vector place = {};
  double height = 0;  ///< A log density
  double dip = 0;     ///< How far that is below the lower end of the path
};

/// The curve that holds every mode and saddle of two Gaussians.
void write_ridgeline(const NormalWishart& a, const NormalWishart& b, Eigen::Ref<Matrix> path) {
  const Matrix &from = a.wishart->precision, &to = b.wishart->precision;
  const Vector offset = b.mean - a.mean;
  const Vector gradient = times(to, offset);
  // The steps are even between equal Gaussians, and this keeps them so between unequal ones.
  const double balance =
      std::sqrt((a.wishart->squared_distance(offset) + 1e-9) / (offset.dot(gradient) + 1e-9));
  for (Index step = 0; step < kSteps; ++step) {
    const double t = static_cast<double>(step) / (kSteps - 1);
    path.row(step) = a.mean + (a.wishart == b.wishart ? Vector(t * offset)
                                                      : solved((1 - t) * from + t * balance * to,
                                                               t * balance * gradient));
  }
}

/// Of two parts of one cluster, one lies inside the other, or each reaches the other's mean, or a
/// minor one is reached. A tight cluster at the edge of a diffuse one is no part of it, valley or
/// not.
bool overlap(const NormalWishart& a, const NormalWishart& b, bool is_minor) {
  constexpr double kInside = 3, kReach = 7;  // Deviations
  const Vector offset = a.mean - b.mean;
  const auto [nearer, farther] =
      std::minmax({a.wishart->squared_distance(offset), b.wishart->squared_distance(offset)});
  return nearer < kInside * kInside || (is_minor ? nearer : farther) < kReach * kReach;
}

/// Step 1, for neighbours that overlap.
std::vector<Pass> passes_between(const std::vector<Cloud>& clouds, const Components& components,
                                 const std::function<Vector(const Matrix&)>& log_density) {
  constexpr std::size_t kNeighbours = 12;
  const std::vector<NormalWishart>& factors = components.factors;
  double total = 0;
  for (const Cloud& cloud : clouds) total += cloud.count;
  // A component is minor beside its neighbour, or as one of many tiles.
  const auto has_a_minor = [&](std::size_t a, std::size_t b) {
    const auto [less, more] = std::minmax(clouds[a].count, clouds[b].count);
    return less < std::max(0.15 * more, 0.05 * total);
  };
  std::vector<Pass> passes;
  for (std::size_t a = 0; a < clouds.size(); ++a) {
    for (const std::size_t b : neighbours_of(a, clouds, components, kNeighbours)) {
      const auto is_same = [&](const Pass& pass) { return pass.a == b && pass.b == a; };
      if (clouds[a].count >= kFaded && std::ranges::none_of(passes, is_same) &&
          overlap(factors[a], factors[b], has_a_minor(a, b)))
        passes.push_back({a, b});
    }
  }
  for (Pass& pass : passes) {
    heartbeat();
    Matrix path(kSteps, factors[0].mean.size());
    write_ridgeline(factors[pass.a], factors[pass.b], path);
    const Vector heights = log_density(path);
    Index lowest = 0;
    pass.height = heights.minCoeff(&lowest);
    pass.place = path.row(lowest);
    pass.dip = std::min(heights[0], heights[kSteps - 1]) - pass.height;
  }
  std::ranges::stable_sort(passes, std::greater(), &Pass::height);
  return passes;
}

/// Step 3. It counts the points in a window at each mean and at the pass, and finds whether the
/// last has clearly fewer than a log-concave density would put there.
bool points_thin_out(const NormalWishart& a, const NormalWishart& b, const Pass& pass,
                     const Sample& sample, CovarianceType type) {
  constexpr double kLength = 0.15;  // Of the way between the means
  constexpr double kErrors = 2.5;   // Standard errors
  const Wishart &from = *a.wishart, &to = *b.wishart;
  const Wishart shape(2 * from.degrees, from.scatter + to.scatter * (from.degrees / to.degrees),
                      type);
  const Vector axis = times(shape.whitener, b.mean - a.mean);
  // In many dimensions a window must be wider to hold any points.
  const double width = std::max(static_cast<double>(axis.size()) / 6, 0.6);
  // The logarithm of a count, and its variance.
  const auto count_at = [&](const Vector& centre) {
    const Matrix offsets = shape.whitened(sample.values, centre);
    const ArrayXd along = (offsets * axis / axis.squaredNorm()).array().square();
    const ArrayXd across = offsets.rowwise().squaredNorm().array() - along * axis.squaredNorm();
    const ArrayXd window =
        (-(across.max(0) / width + along / (kLength * kLength)) / 2).max(-40).exp();
    const double count = (sample.weights.array() * window).sum();
    return std::pair(std::log(count),
                     (sample.weights.array() * window.square()).sum() / (count * count));
  };
  const auto [first, first_variance] = count_at(a.mean);
  const auto [last, last_variance] = count_at(b.mean);
  const auto [middle, variance] = count_at(pass.place);
  const double deficit = (first + last) / 2 - middle;
  return deficit > std::max(-kLogShallow,
                            kErrors * std::sqrt((first_variance + last_variance) / 4 + variance));
}

}  // namespace

std::vector<std::size_t> groups_of(const std::vector<Cloud>& clouds, const Components& components,
                                   CovarianceType type, const Points& points) {
  const Index d = points.dimensions();
  const auto log_density = [&](const Matrix& at) {
    Vector values(at.rows());
    assign(points_in(at, nullptr, Vector::Zero(d)), components, false,
           {.log_normalisers = values.data()});
    return values;
  };
  Matrix means(clouds.size(), d);
  for (Index k = 0; k < means.rows(); ++k) means.row(k) = components.factors[k].mean;
  Vector peaks = log_density(means);

  std::optional<Sample> sample;
  std::vector<std::size_t> groups(clouds.size());
  std::iota(groups.begin(), groups.end(), 0);
  for (const Pass& pass : passes_between(clouds, components, log_density)) {
    const std::size_t a = groups[pass.a], b = groups[pass.b];
    const auto [lower, higher] =
        std::minmax({peaks[static_cast<Index>(a)], peaks[static_cast<Index>(b)]});
    if (a == b || pass.height < lower + kLogDeep) continue;  // Step 2
    if (pass.dip > -kLogShallow) {
      RandomStream random(0);
      if (!sample) sample = Sample::at_most(kRowsSearched, points, random);
      if (points_thin_out(components.factors[pass.a], components.factors[pass.b], pass, *sample,
                          type))
        continue;
    }
    peaks[static_cast<Index>(a)] = higher;
    std::ranges::replace(groups, b, a);
  }

  // A faded component is no group of its own.
  for (std::size_t k = 0; k < clouds.size(); ++k) {
    if (clouds[k].count >= kFaded) continue;
    const std::vector<std::size_t> nearest = neighbours_of(k, clouds, components, 1);
    groups[k] = nearest.empty() ? 0 : groups[nearest[0]];
  }
  std::vector<double> totals(clouds.size());
  for (std::size_t k = 0; k < clouds.size(); ++k) totals[groups[k]] += clouds[k].count;
  std::vector<std::size_t> order(clouds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t group) { return totals[group]; });
  for (std::size_t& group : groups) group = std::ranges::find(order, group) - order.begin();
  return groups;
}

}  // namespace unmix::variational
