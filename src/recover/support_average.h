// The posterior of x, averaged over the supports that a sampler visits.
#pragma once

#include <span>

#include "steps/support_posterior.h"

namespace unmix::recovery {

template <class E>
struct SupportAverage {
  MatrixOf<E> mean;  ///< A column for each element, and a row for each snapshot
  Vector variance;   ///< Summed over the snapshots
  Vector active;
  double noise = 0;
  double misfit = 0;         ///< The posterior mean of |Y - AX|^2
  double share_counted = 0;  ///< Of a chain's moves
};

/// The states that one chain visits.
template <class E>
class Chain {
 public:
  /// Records a new state.
  void enter(const SupportPosterior<E>& posterior, double noise, double log_posterior) {
    const double spread = noise * posterior.snapshots();
    double misfit = posterior.energy + spread * posterior.degrees_of_freedom();
    for (Index i = 0; i < posterior.size(); ++i) {
      members_.push_back(
          {posterior.column_of(i), states_.size(), spread * posterior.variance_of(i)});
      means_.insert(means_.end(), posterior.mean.row(i).begin(), posterior.mean.row(i).end());
      misfit -= posterior.mean.row(i).squaredNorm() / posterior.members[i].ratio;
    }
    states_.push_back({noise, misfit, log_posterior});
    peak = std::max(peak, log_posterior);
  }

  /// Records that a move left the state as it was.
  void stay() { states_.back().visits += 1; }

  /// States below `lowest` fade out. They are those of a chain that is still on its way.
  SupportAverage<E> average(Index snapshots, Index size, double lowest) const {
    SupportAverage<E> result{MatrixOf<E>::Zero(snapshots, size), Vector::Zero(size),
                             Vector::Zero(size)};
    Eigen::ArrayXd weights(states_.size());
    double visits = 0;
    for (Index s = 0; s < weights.size(); ++s) {
      weights[s] = states_[s].visits *
                   std::exp(std::min(states_[s].log_posterior - std::min(lowest, peak), 0.0));
      visits += states_[s].visits;
    }
    result.share_counted = weights.sum() / visits;
    weights /= weights.sum();
    for (Index s = 0; s < weights.size(); ++s) {
      result.noise += weights[s] * states_[s].noise;
      result.misfit += weights[s] * states_[s].misfit;
    }
    const auto means = MatrixOf<E>::Map(means_.data(), snapshots, std::ssize(members_));
    for (Index i = 0; i < means.cols(); ++i) {
      result.mean.col(members_[i].column) += weights[members_[i].state] * means.col(i);
      result.active[members_[i].column] += weights[members_[i].state];
    }
    // An entry that is always there must not gain a variance from the rounding of its weights.
    result.active = (result.active.array() > 1 - 1e-9).select(1, result.active);
    result.variance =
        (1 - result.active.array()) * result.mean.colwise().squaredNorm().transpose().array();
    for (Index i = 0; i < means.cols(); ++i) {
      const auto& [column, state, variance] = members_[i];
      result.variance[column] +=
          weights[state] * (variance + (means.col(i) - result.mean.col(column)).squaredNorm());
    }
    return result;
  }

  double peak = -HUGE_VAL;  ///< Of the log-posterior

 private:
  struct State {
    double noise, misfit, log_posterior;
    double visits = 1;
  };
  struct Member {
    Index column;
    std::size_t state;
    double variance;
  };

  std::vector<State> states_;
  std::vector<Member> members_;  ///< Of one state after another
  std::vector<E> means_;         ///< Of those members
};

/// Pools chains that started apart.
template <class E>
struct PooledChains {
  /// The weights sum to 1.
  PooledChains(std::span<const SupportAverage<E>> chains, const Eigen::ArrayXd& weights)
      : average{chains[0].mean * 0, chains[0].variance * 0, chains[0].active * 0},
        count(1 / weights.square().sum()) {
    for (Index c = 0; c < weights.size(); ++c) {
      average.mean += weights[c] * chains[c].mean;
      average.variance += weights[c] * chains[c].variance;
      average.active += weights[c] * chains[c].active;
      average.noise += weights[c] * chains[c].noise;
      average.misfit += weights[c] * chains[c].misfit;
    }
    Vector between = Vector::Zero(average.variance.size());
    for (Index c = 0; c < weights.size(); ++c)
      between += weights[c] * (chains[c].mean - average.mean).colwise().squaredNorm().transpose();
    // The spread about a mean of few chains falls short, and that mean has an error of its own.
    const Vector error_of_mean = between / std::max(count - 1, 1.0);
    average.variance += between + 2 * error_of_mean;
    sampling_error = error_of_mean.sum();
  }

  SupportAverage<E> average;
  double count;           ///< The effective number of chains
  double sampling_error;  ///< The squared error of the mean
};

}  // namespace unmix::recovery
