#include "core/read.h"
#include "simd/random.h"
#include "variational/mixture_model.h"

namespace unmix::variational {
namespace {

Index draw_index(const Eigen::ArrayXd& odds, RandomStream& random) {
  double rest = random.uniform() * odds.sum();
  Index index = 0;
  while (index + 1 < odds.size() && (rest -= odds[index]) > 0) ++index;
  return index;
}

/// Greedy k-means++ on some of the points. Centres are columns.
Matrix spread_seeds(const Points& points, Index components, RandomStream& random) {
  const Index samples = points.data.shape()[0];
  const Index count = std::min<Index>(samples, 500 + 50 * components);
  Matrix chosen(points.dimensions(), count);
  Eigen::ArrayXd weights(count);
  for (Index i = 0; i < count; ++i) {
    const std::size_t row = count == samples ? i : random.below(samples);
    read_row(points.data, row, 1, 1, &chosen(0, i));
    chosen.col(i) = (chosen.col(i) - points.centre).cwiseQuotient(points.scale);
    weights[i] = points.weights != nullptr ? points.weights[row] : 1;
  }
  Matrix seeds(points.dimensions(), components);
  Eigen::ArrayXd nearest = Eigen::ArrayXd::Constant(count, 1e30);
  for (auto seed : seeds.colwise()) {
    Eigen::ArrayXd best;
    for (int trial = 0; trial < 3; ++trial) {
      const auto candidate = chosen.col(draw_index(weights * nearest, random));
      const Eigen::ArrayXd distances =
          (chosen.colwise() - candidate).colwise().squaredNorm().transpose().array().min(nearest);
      if (trial > 0 && (weights * distances).sum() >= (weights * best).sum()) continue;
      best = distances;
      seed = candidate;
    }
    nearest = best;
  }
  return seeds;
}

}  // namespace

Matrix seed_statistics(const Points& points, Index components, std::uint64_t seed, int restart) {
  constexpr double kSharpness = 1e6;
  RandomStream random(seed, restart);
  Matrix centres = spread_seeds(points, components, random).transpose();
  Points plain = points;
  plain.crossed = false;
  for (int round = 0;; ++round) {
    const bool last = round == 2;
    Matrix coefficients = Matrix::Zero(components, (last ? points : plain).features());
    coefficients.col(0) = -kSharpness / 2 * centres.rowwise().squaredNorm();
    coefficients.middleCols(1, points.dimensions()) = kSharpness * centres;
    Matrix statistics = assign(last ? points : plain, coefficients).statistics;
    if (last) return statistics;
    centres = statistics.col(0).cwiseMax(1e-300).cwiseInverse().asDiagonal() *
              statistics.middleCols(1, points.dimensions());
  }
}

}  // namespace unmix::variational
