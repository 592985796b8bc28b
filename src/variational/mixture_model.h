// The Gaussian mixture as a model for `coordinate_ascent`. An iteration is
//
//   the prior, from q(components)                                (1)  learned_prior.h
//   q(assignments, missing cells), from q(components)            (2)  assignment.h
//   q(components), from the clouds of those                      (3)  conjugate.h
//
// after which the ELBO is the clouds' log marginal plus the entropy of step 2. Between iterations,
// moves change the number of components (moves.h). Only those in use are held.
#pragma once

#include "variational/assignment.h"
#include "variational/learned_prior.h"

namespace unmix::variational {

/// A component with fewer points than this is not counted as a cluster.
inline constexpr double kFaded = 0.5;
/// Enough for 64 points in each of 256 components. What is too rare for it is found afterwards.
inline constexpr Index kRowsSearched = 16384;

struct MixtureState {
  NormalWishart prior;
  WeightModel weights;
  Components components;
  std::vector<Cloud> clouds;  ///< That gave the components
  double elbo = -HUGE_VAL;    ///< In the units of the points
};

struct MixtureSetting {
  Points points;
  HeldPrior held;
  CovarianceType type;
  WeightModel weights;
  bool moves;
  std::optional<Index> first_components;  ///< Unset, the ELBO chooses
  std::optional<MixtureState> start;
  std::uint64_t seed;
  bool has_gaps = false;
  bool splits = true;  ///< Otherwise moves only remove components
};

/// Step 3, with the heaviest cloud first where the prior of the weights favours that.
MixtureState state_from(Assignment assignment, NormalWishart prior, const MixtureSetting& setting);

/// The others that have not faded, those that would take most of a point at this one's mean first.
std::vector<std::size_t> neighbours_of(std::size_t k, const std::vector<Cloud>& clouds,
                                       const Components& components, std::size_t most);

class MixtureModel {
 public:
  explicit MixtureModel(const MixtureSetting& setting)
      : setting_(&setting), samples_(setting.points.total_weight()) {}

  void initialise(int restart);
  void update_factors() { state_ = iterated(state_); }
  double elbo() const { return state_.elbo; }
  bool try_move(double gain);
  bool has_settled(double gain, double tol) const {
    return std::abs(gain) <
           tol * std::max(samples_ * static_cast<double>(setting_->points.dimensions()) / 100, 1.0);
  }

  const MixtureState& state() const { return state_; }

 private:
  MixtureState iterated(const MixtureState& state) const;
  bool try_round(bool grows);

  const MixtureSetting* setting_;
  double samples_;
  MixtureState state_{};
  std::uint32_t rounds_ = 0;  ///< Gives each round of moves draws of its own
  int since_round_ = 0;
  double searched_at_ = -HUGE_VAL;  ///< The ELBO when no move was last found
};

}  // namespace unmix::variational
