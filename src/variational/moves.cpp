#include "variational/moves.h"

#include <numbers>
#include <numeric>

#include "core/parallel.h"
#include "variational/seeding.h"

namespace unmix::variational {
namespace {

/// The points that each component has a real share of.
class Members {
 public:
  struct Share {
    Index row;
    double weight;
  };

  Members(const MixtureState& state, const Points& points) : lists_(state.clouds.size()) {
    constexpr double kLeastShare = 0.005;
    Matrix shares(std::ssize(lists_), points.size());
    assign(points, state.components, false, {.responsibilities = shares.data()});
    for (Index row = 0; row < points.size(); ++row) {
      for (Index k = 0; k < shares.rows(); ++k) {
        if (shares(k, row) > kLeastShare * points.weight(row))
          lists_[k].push_back({row, shares(k, row)});
      }
    }
  }

  Sample of(std::span<const std::size_t> components, const Points& points) const {
    std::vector<Share> shares;
    for (const std::size_t k : components) {
      const auto middle = shares.insert(shares.end(), lists_[k].begin(), lists_[k].end());
      std::ranges::inplace_merge(shares, middle, {}, &Share::row);
    }
    std::vector<Index> rows;
    std::vector<double> weights;
    for (const auto [row, weight] : shares) {
      if (!rows.empty() && rows.back() == row) {
        weights.back() += weight;
        continue;
      }
      rows.push_back(row);
      weights.push_back(weight);
    }
    Sample sample(points, rows);
    sample.weights = Vector::Map(weights.data(), std::ssize(weights));
    return sample;
  }

 private:
  std::vector<std::vector<Share>> lists_;
};

/// The prior of some components, given the rest. Only a tied precision learns from those.
NormalWishart prior_given_the_rest(std::span<const std::size_t> replaced, const MixtureState& state,
                                   CovarianceType type) {
  NormalWishart prior = state.prior;
  if (type != CovarianceType::kTied) return prior;
  const Wishart& all = *state.components.factors[0].wishart;
  double degrees = all.degrees;
  Matrix scatter = all.scatter;
  scatter.diagonal() *= 1 + 1e-12;
  for (const std::size_t k : replaced) {
    degrees -= state.clouds[k].count;
    scatter -= prior.scatter_from(state.clouds[k], type);
  }
  prior.wishart = std::make_shared<const Wishart>(degrees, std::move(scatter), type);
  return prior;
}

/// Some components, and the ELBO of their share of the points.
class Neighbourhood {
 public:
  Neighbourhood(std::vector<std::size_t> replaced, const MixtureState& state,
                const MixtureSetting& setting)
      : replaced_(std::move(replaced)),
        state_(state),
        setting_(setting),
        prior_(prior_given_the_rest(replaced_, state, setting.type)) {}

  std::vector<Cloud> clouds() const {
    std::vector<Cloud> clouds;
    for (const std::size_t k : replaced_) clouds.push_back(state_.clouds[k]);
    return clouds;
  }

  /// Step 3 of an iteration.
  std::pair<Components, double> fit(const Assignment& assignment) const {
    Posteriors posteriors(assignment.clouds, prior_, setting_.type);
    Vector log_weights(assignment.clouds.size());
    double elbo = posteriors.log_marginal + assignment.entropy;
    for (Index k = 0; k < log_weights.size(); ++k) {
      log_weights[k] = std::log(assignment.clouds[k].count);
      elbo += state_.weights.log_marginal_of_one(assignment.clouds[k].count, state_.clouds.size());
    }
    return {{std::move(posteriors.factors), log_weights}, elbo};
  }

  /// The best that any of the starts leads to.
  Move best_move(const Sample& sample, std::span<const std::vector<Cloud>> starts) const {
    // Give a start up when this many iterations at its present pace would not close the gap.
    constexpr double kPatience = 30;
    constexpr int kMostIterations = 40;
    Move best{replaced_, {}};
    if (sample.weights.size() == 0) return best;
    const Points points = sample.points();
    const double before = fit(step(points, fit({clouds()}).first)).second;
    for (const std::vector<Cloud>& start : starts) {
      // A split starts near a saddle, which it takes a few iterations to leave.
      const bool grows = start.size() > replaced_.size();
      const int least_iterations = grows ? 3 : 1;
      Components components = fit({start}).first;
      double gain = -HUGE_VAL;
      for (int iteration = 0; iteration < kMostIterations; ++iteration) {
        Assignment assignment = step(points, components);
        double elbo = 0;
        std::tie(components, elbo) = fit(assignment);
        const double pace = elbo - before - std::exchange(gain, elbo - before);
        const std::size_t size = assignment.clouds.size();
        if (gain > best.gain && (size > replaced_.size()) == grows)
          best = {replaced_, std::move(assignment.clouds), gain};
        if (size == 1 ||
            (iteration >= least_iterations && (gain > 1 || kPatience * pace < 1 - gain)))
          break;
      }
    }
    return best;
  }

 private:
  Assignment step(const Points& points, const Components& components) const {
    Assignment assignment = assign(points, components, is_full(setting_.type));
    std::erase_if(assignment.clouds, [](const Cloud& cloud) { return cloud.count == 0; });
    return assignment;
  }

  std::vector<std::size_t> replaced_;
  const MixtureState& state_;
  const MixtureSetting& setting_;
  NormalWishart prior_;
};

/// Tries moves for each component, on all threads, and keeps the best that can be made together.
std::vector<Move> compatible_moves(const MixtureState& state, const MixtureSetting& s,
                                   double least_gain,
                                   const std::function<Move(std::size_t)>& best_for) {
  std::vector<Move> moves(state.clouds.size());
  const bool is_small = s.points.size() * s.points.dimensions() < 4096;
  run_tasks(moves.size(), 0, {.threads = is_small ? 1 : s.points.threads},
            [&](std::size_t k) { moves[k] = best_for(k); });
  std::ranges::stable_sort(moves, std::greater(), &Move::gain);
  std::vector<Move> chosen;
  std::vector<bool> taken(moves.size());
  Index count = std::ssize(moves);
  for (Move& move : moves) {
    const Index added = std::ssize(move.clouds) - std::ssize(move.replaced);
    if (!(move.gain > least_gain) || count + added > s.weights.truncation ||
        std::ranges::any_of(move.replaced, [&](std::size_t k) { return taken[k]; }))
      continue;
    for (const std::size_t k : move.replaced) taken[k] = true;
    count += added;
    chosen.push_back(std::move(move));
  }
  return chosen;
}

/// The axis that is longest for the widths that are expected.
Vector longest_axis(const Cloud& cloud, const Vector& expected_variances) {
  Index longest = 0;
  diagonal_of(cloud.scatter).cwiseQuotient(expected_variances).maxCoeff(&longest);
  Vector axis = Vector::Unit(cloud.mean.size(), longest);
  for (int step = 0; cloud.scatter.cols() > 1 && step < 16; ++step)
    axis = (cloud.scatter * axis).cwiseQuotient(expected_variances).normalized();
  return axis;
}

/// The axis of least kurtosis, which parts long clusters that lie side by side.
Vector flattest_axis(const NormalWishart& factor, const Sample& sample) {
  const Matrix white = factor.wishart->whitened(sample.values, factor.mean);
  const Vector emphasis = sample.weights.cwiseProduct(white.rowwise().squaredNorm()).cwiseSqrt();
  const Eigenpairs<double> moments(
      lower_gram<double>(emphasis.asDiagonal() * white, Side::kAdjoint));
  return factor.wishart->whitener.transpose() * moments.vectors.col(0);
}

/// The halves of a Gaussian that is cut across an axis.
std::vector<Cloud> halves_of(const Cloud& cloud, const Vector& axis) {
  const Vector along = times(cloud.scatter, axis) / cloud.count;
  const Vector shift = along * std::sqrt(2 / std::numbers::pi / std::max(axis.dot(along), 1e-300));
  Cloud half{cloud.count / 2, cloud.mean + shift, cloud.scatter / 2};
  add_square(-half.count, shift, half.scatter);
  return {half, {half.count, cloud.mean - shift, half.scatter}};
}

/// A narrow cloud of most of the points, and a wide one that makes up the scatter.
std::vector<Cloud> core_and_tails_of(const Cloud& cloud) {
  return {{0.75 * cloud.count, cloud.mean, 0.35 * cloud.scatter},
          {0.25 * cloud.count, cloud.mean, 0.65 * cloud.scatter}};
}

}  // namespace

std::vector<Move> find_removals(const MixtureState& state, const MixtureSetting& s) {
  constexpr std::size_t kNeighbours = 4;
  const Members members(state, s.points);
  return compatible_moves(state, s, 0, [&](std::size_t k) {
    const Cloud& own = state.clouds[k];
    std::vector<std::size_t> near = neighbours_of(k, state.clouds, state.components, kNeighbours);
    // What a merge gains is known but for the entropy that it loses, which takes a pass.
    std::size_t partner = k;
    double most_gained = -HUGE_VAL;
    for (const std::size_t other : near) {
      const Neighbourhood pair({k, other}, state, s);
      const double gain = pair.fit({{own.merged_with(state.clouds[other])}}).second -
                          pair.fit({pair.clouds()}).second;
      if (gain > most_gained) partner = other;
      most_gained = std::max(most_gained, gain);
    }
    Move move;
    const auto attempt = [&](const std::vector<std::size_t>& replaced,
                             const std::vector<Cloud>& start) {
      move =
          Neighbourhood(replaced, state, s).best_move(members.of(replaced, s.points), {&start, 1});
    };
    if (most_gained > 0) attempt({k, partner}, {own.merged_with(state.clouds[partner])});
    // Neighbours do not win back over half a nat for each of the component's points, unless the
    // loss is in missing cells, which the component has filled in to suit itself.
    const bool may_gain = s.has_gaps || (near.size() > 1 && most_gained > -0.5 * own.count);
    if (move.gain > 0 || near.empty() || !may_gain) return move;
    std::vector<Cloud> rest;
    rest.reserve(near.size());
    for (const std::size_t other : near) rest.push_back(state.clouds[other]);
    near.push_back(k);
    attempt(near, rest);
    return move;
  });
}

std::vector<Move> find_births(const MixtureState& state, const MixtureSetting& s,
                              std::uint32_t round) {
  constexpr Index kCells = 4;
  const Index room = s.weights.truncation - std::ssize(state.clouds);
  if (room == 0) return {};
  const Members members(state, s.points);
  const Vector expected_variances = diagonal_of(state.prior.wishart->scatter);
  return compatible_moves(state, s, 1, [&](std::size_t k) {
    const Cloud& own = state.clouds[k];
    const Sample sample = members.of({&k, 1}, s.points);
    if (own.count < 2 || sample.weights.size() < 2) return Move{};
    std::vector<std::vector<Cloud>> starts{halves_of(own, longest_axis(own, expected_variances))};
    // Kurtosis takes many points to measure.
    if (own.scatter.cols() > 1 && sample.values.rows() > 20 * sample.values.cols())
      starts.push_back(halves_of(own, flattest_axis(state.components.factors[k], sample)));
    if (s.type != CovarianceType::kTied) starts.push_back(core_and_tails_of(own));
    RandomStream random(s.seed + k, round);
    const Index count = std::min({kCells, room + 1, sample.weights.size()});
    const Points points = sample.points();
    if (count > 1)
      starts.push_back(
          Seeds(points, count, random).cells(points, count, is_full(s.type), 1).clouds);
    return Neighbourhood({k}, state, s).best_move(sample, starts);
  });
}

}  // namespace unmix::variational
