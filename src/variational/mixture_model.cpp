#include "variational/mixture_model.h"

#include "core/parallel.h"
#include "variational/moves.h"
#include "variational/seeding.h"

namespace unmix::variational {
namespace {

/// Where the rows are few, points hardly leave the component that they start in, so the start must
/// be good. That is also where it is cheap.
int lloyd_rounds(Index cells, Index rows) {
  return cells == 1 ? 0 : static_cast<int>(std::clamp<Index>(400'000 / (cells * rows), 1, 12));
}

/// Of 1, 4, 16, ... cells, the number with the highest ELBO. Moves alone would not do: on a grid,
/// no split gains until the cells are about as fine as the grid is.
MixtureState likeliest_cells(const Seeds& seeds, Index most, const MixtureSetting& s) {
  constexpr Index kAlwaysTried = 16;
  // Merging spare cells is surer than splitting, so more cells win if they are within this a
  // sample.
  constexpr double kLeeway = 0.1;
  std::optional<MixtureState> best;
  double least_volume = HUGE_VAL, highest = -HUGE_VAL;
  for (Index count = s.first_components ? most : 1;; count = std::min(4 * count, most)) {
    // Many cells are dear to judge, and can win only if they take up less room than fewer did.
    const double volume = std::log(count) + static_cast<double>(s.points.dimensions()) / 2 *
                                                std::log(seeds.distortion(count));
    if (count <= kAlwaysTried || volume < least_volume - 2 * kLeeway) {
      const Assignment cells =
          seeds.cells(s.points, count, is_full(s.type), lloyd_rounds(count, s.points.size()));
      MixtureState state = state_from(cells, first_prior(cells.clouds, s.held, s.type), s);
      highest = std::max(highest, state.elbo);
      if (state.elbo >= highest - kLeeway * s.points.total_weight()) best = std::move(state);
    }
    least_volume = std::min(least_volume, volume);
    if (count == most) return std::move(*best);
  }
}

}  // namespace

MixtureState state_from(Assignment assignment, NormalWishart prior, const MixtureSetting& s) {
  std::vector<Cloud>& clouds = assignment.clouds;
  std::erase_if(clouds, [](const Cloud& cloud) { return cloud.count == 0; });
  WeightModel model = s.weights.learned_from(clouds);
  WeightFactor weights(clouds, model);
  if (!std::ranges::is_sorted(clouds, std::greater(), &Cloud::count)) {
    std::vector<Cloud> sorted = clouds;
    std::ranges::stable_sort(sorted, std::greater(), &Cloud::count);
    const WeightModel other_model = s.weights.learned_from(sorted);
    if (WeightFactor other(sorted, other_model);
        other.log_marginal >= weights.log_marginal - 1e-10) {
      clouds = std::move(sorted);
      model = other_model;
      weights = std::move(other);
    }
  }
  Posteriors posteriors(clouds, prior, s.type);
  return {std::move(prior),
          model,
          {std::move(posteriors.factors), weights.expected_log},
          std::move(clouds),
          posteriors.log_marginal + weights.log_marginal + assignment.entropy};
}

std::vector<std::size_t> neighbours_of(std::size_t k, const std::vector<Cloud>& clouds,
                                       const Components& components, std::size_t most) {
  std::vector<std::pair<double, std::size_t>> ranked;
  const NormalWishart& own = components.factors[k];
  Vector offset;
  for (std::size_t other = 0; other < clouds.size(); ++other) {
    if (other == k || clouds[other].count < kFaded) continue;
    const NormalWishart& factor = components.factors[other];
    offset = own.mean - factor.mean;
    const Wishart& wishart = *factor.wishart;
    ranked.emplace_back(wishart.squared_distance(offset) - wishart.expected_log_determinant -
                            2 * components.log_weights[static_cast<Index>(other)],
                        other);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> nearest;
  for (std::size_t i = 0; i < std::min(most, ranked.size()); ++i)
    nearest.push_back(ranked[i].second);
  return nearest;
}

void MixtureModel::initialise(int restart) {
  const MixtureSetting& s = *setting_;
  rounds_ = static_cast<std::uint32_t>(restart) << 16U;
  if (s.start) {
    state_ = *s.start;
    return;
  }
  // A cell needs a few points for each dimension, though the first few can make do with less.
  const Index rows = std::min(s.points.size(), static_cast<Index>(std::min(samples_, 1e9)));
  const Index supported =
      std::max<Index>({rows / (2 * s.points.dimensions() + 2), std::min<Index>(rows / 8, 16), 1});
  const Index most = std::min(s.first_components.value_or(std::min<Index>(supported, 256)),
                              std::min(s.weights.truncation, s.points.size()));
  RandomStream random(s.seed, rounds_);
  state_ = likeliest_cells(Seeds(s.points, most, random), most, s);
}

MixtureState MixtureModel::iterated(const MixtureState& state) const {
  const MixtureSetting& s = *setting_;
  heartbeat();
  NormalWishart prior = learned_prior(state.components.factors, s.held, s.type);  // Step 1
  Assignment assignment = assign(s.points, state.components, is_full(s.type));    // Step 2
  return state_from(std::move(assignment), std::move(prior), s);                  // Step 3
}

bool MixtureModel::try_move(double gain) {
  constexpr double kStalled = 2e-3;  // Nats a sample
  constexpr int kIterationsARound = 4;
  // After a search that found nothing, the fit must change before another is worth its time.
  if (!setting_->moves || elbo() < searched_at_ + std::max(kStalled * samples_, 2.0)) return false;
  const bool stalled = gain < kStalled * samples_;
  // A redundant component fades very slowly, so its removal does not wait for convergence.
  if (!stalled && ++since_round_ < kIterationsARound) return false;
  since_round_ = 0;
  if (try_round(false)) return true;
  if (!stalled) return false;
  if (setting_->splits && try_round(true)) return true;
  searched_at_ = elbo();
  return false;
}

/// Makes all the moves at once. They were judged apart, so if the ELBO does not bear them out, it
/// makes the better half.
bool MixtureModel::try_round(bool grows) {
  const std::vector<Move> moves =
      grows ? find_births(state_, *setting_, ++rounds_) : find_removals(state_, *setting_);
  for (std::size_t count = moves.size(); count > 0; count /= 2) {
    std::vector<Cloud> clouds = state_.clouds;
    for (const Move& move : std::span(moves).first(count)) {
      for (const std::size_t k : move.replaced) clouds[k].count = 0;
      clouds.insert(clouds.end(), move.clouds.begin(), move.clouds.end());
    }
    MixtureState trial = iterated(state_from({std::move(clouds)}, state_.prior, *setting_));
    if (trial.elbo > elbo() && trial.clouds.size() != state_.clouds.size()) {
      state_ = std::move(trial);
      return true;
    }
  }
  return false;
}

}  // namespace unmix::variational
