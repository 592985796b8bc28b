#include "variational/mixture_fit.h"

#include "core/parallel.h"

namespace unmix::variational {
namespace {

class Ascents {
 public:
  MixtureFit operator()(const MixtureSetting& setting, const AscentOptions& options) {
    const auto count = [&](std::size_t done, std::size_t total) {
      if (done < total) report_done(iterations_++);
    };
    const auto ascent = coordinate_ascent(MixtureModel(setting), options, {.progress = count});
    return {ascent.model.state(), ascent};
  }

 private:
  std::size_t iterations_ = 0;
};

/// Clusters the points that the mixture explains worst, and returns the clouds that would explain
/// theirs better by more than they cost. They are the rare clusters and sentinels that the sample
/// missed, and must be found before they are added to another component.
std::vector<Cloud> births_among_outliers(const MixtureState& state, const MixtureSetting& all,
                                         const AscentOptions& options) {
  const Index size = all.points.size();
  const Index room = all.weights.truncation - std::ssize(state.components.factors);
  if (room == 0) return {};
  Vector log_density(size);
  assign(all.points, state.components, false, {.log_normalisers = log_density.data()});
  std::vector<Index> rows = all.points.rows_with_weight();
  // A cluster that gave the sample more than some 30 points was not missed.
  const Index count = std::min({32 * size / kRowsSearched, std::ssize(rows), kRowsSearched});
  std::ranges::nth_element(rows, rows.begin() + count - 1, {},
                           [&](Index row) { return std::pair(log_density[row], row); });
  rows.resize(count);
  std::ranges::sort(rows);
  const Sample outliers(all.points, rows);

  MixtureSetting s = all;
  s.points = outliers.points(all.points.threads);
  // A tied precision is known by now, and these points are too few to change it.
  const NormalWishart prior{
      state.prior.mean, state.prior.mean_precision,
      (s.type == CovarianceType::kTied ? state.components.factors[0] : state.prior).wishart};
  s.held = {prior.mean, prior.mean_precision, prior.wishart->degrees, prior.wishart};
  s.weights.truncation = room;
  s.start.reset();
  const MixtureState found =
      coordinate_ascent(MixtureModel(s), {options.max_iter, 1}).model.state();
  Matrix shares(found.clouds.size(), count);
  assign(s.points, found.components, false, {.responsibilities = shares.data()});
  const Vector before = shares * Vector(log_density(rows));
  const double log_samples = std::log(all.points.total_weight());
  std::vector<Cloud> births;
  for (Index k = 0; k < before.size(); ++k) {
    const Cloud& cloud = found.clouds[k];
    const double after = Posteriors({cloud}, prior, s.type).log_marginal -
                         cloud.count * log_samples +
                         state.weights.log_marginal_of_one(cloud.count, state.clouds.size());
    // Tails that are only somewhat heavier than the sample showed are left to the iterations.
    if (after > before[k] + 3 * cloud.count) births.push_back(cloud);
  }
  return births;
}

}  // namespace

MixtureFit fit_mixture(const MixtureSetting& setting, const AscentOptions& options) {
  Ascents ascend;
  MixtureSetting s = setting;
  RandomStream random(s.seed, ~0U);
  Sample sample = Sample::at_most(kRowsSearched, s.points, random);
  s.has_gaps = sample.values.hasNaN();
  // Copies of a row say nothing more of how many clusters there are, yet each could become one.
  const double copies = s.moves ? sample.copies_of_a_row() : 1;
  const bool is_long = s.points.size() > kRowsSearched;
  sample.weights *= 1 / copies;
  MixtureSetting search = s;
  search.points = sample.points(s.points.threads);
  if (!is_long && copies == 1) return ascend(search, options);

  if (!s.start) {
    AscentOptions effort = options;
    // Without moves there is nothing to search for, and the sample only gives the start.
    if (!s.moves && options.starts == 1) effort.max_iter = 0;
    s.start = ascend(search, effort).state;
    const double growth = s.points.total_weight() / sample.weights.sum();
    for (Cloud& cloud : s.start->clouds)
      cloud = {growth * cloud.count, cloud.mean, growth * cloud.scatter};
  }
  if (is_long && s.moves && options.max_iter > 0) {
    const std::vector<Cloud> births = births_among_outliers(*s.start, s, options);
    if (!births.empty()) {
      std::vector<Cloud> clouds = s.start->clouds;
      clouds.insert(clouds.end(), births.begin(), births.end());
      s.start = state_from({std::move(clouds)}, s.start->prior, s);
    }
  }
  // Only a warm start has had no search. Splits of a whole long table would go on without end.
  s.moves = s.moves && setting.start;
  s.splits = false;
  // Overlapping components creep on for hundreds of iterations, each too dear on a very long table.
  const double looser = std::clamp(static_cast<double>(s.points.size()) / kRowsSearched, 1.0, 30.0);
  return ascend(s, {options.max_iter, looser * options.tol, 1, options.elbo_before});
}

}  // namespace unmix::variational
