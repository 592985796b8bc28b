#include "variational/tight_clusters.h"

namespace unmix::variational {
namespace {

Index count_clusters(const Matrix& statistics) { return (statistics.col(0).array() >= 1).count(); }

/// Expects the cells' pooled variances, and means as far apart as theirs. Taking their correlations
/// too would fit so many numbers that any partition would look good.
NormalWishart prior_shaped_by(const Matrix& cells, const MixtureSetting& s, double firmness) {
  const Points& points = s.points;
  const NormalWishart& usual = s.prior;
  const Index d = points.dimensions();
  const Vector whole = points.crossed ? Vector(usual.scatter.diagonal()) : Vector(usual.scatter);
  Vector within = whole;
  for (const auto& cell : cells.rowwise()) {
    if (cell[0] > 0)
      within += (cell.segment(1 + d, d) - cell.segment(1, d).cwiseAbs2() / cell[0]).transpose();
  }
  within /= cells.col(0).sum() - static_cast<double>(cells.rows()) + 1;
  if (s.type == CovarianceType::kSpherical) within.setConstant(within.mean());
  const double extra = firmness * static_cast<double>(d + 1);
  return {usual.mean, std::min(within.sum() / whole.sum(), 1.0), usual.degrees + extra,
          points.crossed ? Matrix((extra * within).asDiagonal())
                         : Matrix((usual.degrees + extra) * within)};
}

/// On a grid, such as a constellation, no split gains until the cells are about as fine as it is.
Index cells_to_try(const MixtureFit& usual) {
  const MixtureSetting& s = usual.setting;
  const bool may_be_a_grid = s.points.dimensions() <= 3 && count_clusters(usual.statistics) >= 4;
  const double samples =
      std::min(usual.statistics.col(0).sum(), static_cast<double>(s.points.data.shape()[0]));
  return std::min<Index>(
      {s.truncation, may_be_a_grid ? 100 : 16, static_cast<Index>(samples / 10)});
}

double elbo_from(const Matrix& start, MixtureSetting s, int iterations) {
  s.start = start;
  s.moves = false;
  return fit_mixture(s, {.max_iter = iterations}).summary.elbo.back();
}

}  // namespace

MixtureFit fit_mixture(const MixtureSetting& setting, const AscentOptions& options) {
  const Ascent<MixtureModel> ascent = coordinate_ascent(MixtureModel(setting), options);
  return {setting, ascent, ascent.model.statistics()};
}

MixtureFit look_for_tight_clusters(MixtureFit usual, const AscentOptions& options) {
  constexpr double kNatsASample = 0.1;
  const double samples = usual.statistics.col(0).sum();
  const double decisive = 10 + kNatsASample * samples;
  MixtureSetting s = usual.setting;
  s.first_components = cells_to_try(usual);
  if (s.first_components <= count_clusters(usual.statistics)) return usual;
  const Matrix cells = seed_statistics(s.points, s.first_components, s.seed, 0);
  MixtureSetting firm = s;
  firm.prior = prior_shaped_by(cells, s, 10);
  s.prior = prior_shaped_by(cells, s, 1);
  const double loose_elbo = elbo_from(cells, s, 2);
  const double firm_elbo = elbo_from(cells, firm, 2);
  if (std::max(loose_elbo, firm_elbo) < usual.summary.elbo.back()) return usual;

  MixtureFit tight = fit_mixture(firm_elbo > loose_elbo ? firm : s, options);
  if (count_clusters(tight.statistics) <= count_clusters(usual.statistics)) return usual;
  // The first answer may use either prior, so that it is the partitions that are compared.
  const double rival = std::max({elbo_from(usual.statistics, s, 5),
                                 elbo_from(usual.statistics, firm, 5), usual.summary.elbo.back()});
  return tight.summary.elbo.back() > rival + decisive ? tight : usual;
}

}  // namespace unmix::variational
