#include "variational/seeding.h"

namespace unmix::variational {
namespace {

/// It skips a panel at a time.
Index draw_index(const Vector& odds, double total, RandomStream& random) {
  constexpr Index kStride = kPanel<double>;
  double rest = random.uniform() * total;
  Index index = 0;
  for (; index + kStride < odds.size(); index += kStride) {
    const double panel = odds.segment<kStride>(index).sum();
    if (panel >= rest) break;
    rest -= panel;
  }
  while (index + 1 < odds.size() && (rest -= odds[index]) > 0) ++index;
  return index;
}

}  // namespace

Seeds::Seeds(const Points& points, Index count, RandomStream& random)
    : centres_(points.dimensions(), count), distortions_(count) {
  constexpr int kCandidates = 3;
  Sample sample = Sample::at_most(500 + 10 * count, points, random);
  const Index last = sample.weights.size() - 1;
  const auto rows = static_cast<Index>(padded<double>(last + 1));
  sample.values.conservativeResizeLike(Matrix::Zero(rows, points.dimensions()));
  sample.weights.conservativeResizeLike(Vector::Zero(rows));
  Vector nearest = Vector::Constant(rows, HUGE_VAL), candidate(rows), best(rows);
  for (Index k = 0; k < count; ++k) {
    for (int trial = 0; trial < kCandidates; ++trial) {
      const Index row = k == 0 ? draw_index(sample.weights, sample.weights.sum(), random)
                               : draw_index(nearest, distortions_[k - 1], random);
      Vector centre = sample.values.row(std::min(row, last));
      centre = centre.array().isFinite().select(centre, 0);
      const double distortion = dispatch(active_isa(), [&](auto tag) {
        return Kernels<tag>::approach(sample.values, sample.weights, centre, nearest, candidate);
      });
      if (trial > 0 && distortion >= distortions_[k]) continue;
      distortions_[k] = distortion;
      centres_.col(k) = centre;
      best.swap(candidate);
    }
    nearest.swap(best);
  }
  distortions_ /= sample.weights.sum();
}

Assignment Seeds::cells(const Points& points, Index count, bool full, int rounds) const {
  // Spheres that are narrow beside the cells assign nearly every point whole.
  const Index d = points.dimensions();
  const double variance = 1e-2 * std::clamp(distortion(count) / static_cast<double>(d), 1e-12, 1.0);
  const auto narrow =
      std::make_shared<const Wishart>(1, Vector::Constant(d, variance), CovarianceType::kDiagonal);
  Components spheres;
  for (Index k = 0; k < count; ++k) spheres.factors.push_back({centres_.col(k), 1, narrow});
  for (int round = 0;; ++round) {
    spheres.log_weights.setZero(std::ssize(spheres.factors));
    Assignment cells = assign(points, spheres, full && round >= rounds);
    std::erase_if(cells.clouds, [](const Cloud& cloud) { return cloud.count == 0; });
    if (round >= rounds) return cells;
    const auto has_stayed = [&](const Cloud& cloud, const NormalWishart& sphere) {
      return (cloud.mean - sphere.mean).squaredNorm() < variance;
    };
    if (std::ranges::equal(cells.clouds, spheres.factors, has_stayed)) rounds = 0;
    spheres.factors.clear();
    for (const Cloud& cloud : cells.clouds) spheres.factors.push_back({cloud.mean, 1, narrow});
  }
}

}  // namespace unmix::variational
