// K-best, and the passes of `auto`. The posterior is that of the surviving paths, plus a Gaussian
// detector's for whatever probability the search had to prune.
#pragma once

#include "core/parallel.h"
#include "detect/ep.h"
#include "detect/tree_search.h"

UNMIX_KERNEL_BEGIN

template <class E>
class Hybrid {
  using V = RealOf<E>;
  using T = typename V::Scalar;
  /// The SINR lost to interference, as a ratio and on the whole, up to which EP is as good as
  /// exact: judged after its first iteration, which is LMMSE, and after its last.
  static constexpr double kMostLossOfLmmse = 2;
  static constexpr double kMostLossOfEp = 3;
  static constexpr double kMostLossOverMean = 6;
  /// The search divides the Gaussian prior out again, which would cancel if that were a needle.
  static constexpr double kLeastPriorVariance = 0.05;

 public:
  Hybrid(const Job& job, Channel<V>& channel, const Symbols<V>& symbols, Scratch& scratch)
      : effort_(job.effort),
        channel_(channel),
        symbols_(symbols),
        size_(symbols.template unknowns<E>()),
        ep_(job, channel, symbols, scratch),
        mean_(scratch.take<E>(size_)),
        moments_(scratch.take<Moments<E>>(size_)),
        evidence_(scratch.take<V>(job.plan.branches)) {
    if (effort_.search != nullptr)
      search_.emplace(*effort_.search, symbols, job.plan.branches, scratch);
  }

  void solve(Decisions<V>& decisions) {
    heartbeat();
    if (effort_.pass_on == PassOn::kCorrelated) return solve_tall(decisions);
    if (!search_) return solve_deep(decisions);
    ep_.start(kLeastPriorVariance);
    search();
    if (effort_.iterates) {
      const V log_found = log_evidence_of_paths();
      ep_.iterate();
      hold_to_ep(log_found);
    }
    if (effort_.pass_on == PassOn::kInDoubt) doubtful_ = in_doubt();
    if (any(!doubtful_)) decide(decisions);
  }

  /// The lanes that deserve the next pass.
  MaskOf<V> doubtful() const { return doubtful_; }

 private:
  /// EP for the nearly orthogonal channels. A block that has none does the next pass's search at
  /// once, which gives the same bits without loading the channels again.
  void solve_tall(Decisions<V>& decisions) {
    ep_.start(0);
    const Loss first = loss();
    doubtful_ = !((first.mean < kMostLossOfLmmse) & first.is_spread());
    if (any(!doubtful_)) {
      ep_.iterate();
      decisions.decide(ep_.cavities());
    } else if (!symbols_.has_priors()) {
      search();
      doubtful_ = in_doubt();
      decide(decisions);
    }
  }

  void solve_deep(Decisions<V>& decisions) {
    ep_.start(0);
    const Loss first = loss();
    ep_.iterate();
    doubtful_ =
        !(((first.mean < kMostLossOfLmmse) | (loss().mean < kMostLossOfEp)) & first.is_spread());
    decisions.decide(ep_.cavities());
  }

  MaskOf<V> in_doubt() const {
    return (pruned_log_odds_ > effort_.doubt.least_log_odds) &
           (search_->log_rivals < effort_.doubt.most_log_rivals);
  }

  /// The SINR that the cavities lose to interference, as ratios to the matched-filter bound.
  struct Loss {
    /// Two nearly parallel users lose far more than the rest, and EP is then sure of wrong symbols.
    MaskOf<V> is_spread() const { return most < kMostLossOverMean * mean; }

    V mean;
    V most;
  };

  Loss loss() const {
    Loss result{0, 0};
    for (std::size_t i = 0; i < size_; ++i) {
      const V own = ep_.linear().column_energy(i) /
                    max(ep_.cavities()[i].precision * channel_.noise_variance, 1e-30);
      result = {result.mean + own, max(result.most, own)};
    }
    return {result.mean / size_, result.most};
  }

  void search() {
    if (!search_->has_room_for_names()) channel_.faults.require_for_single(V(0) > 0);
    if (channel_.new_h || channel_.new_noise || symbols_.has_priors())
      search_->order(ep_.first_factor());
    ep_.linear().posterior_mean(mean_);
    search_->run(mean_, ep_.sites(), channel_.noise_variance);
    pruned_log_odds_ = search_->pruned_log_odds;
  }

  /// ln of the sum of e^-misfit times the prior over the paths. The search counts its costs from
  /// that of the Gaussian posterior's mean.
  V log_evidence_of_paths() {
    V sum = search_->log_mass;
    for (std::size_t i = 0; i < size_; ++i) {
      moments_[i].mean = mean_[i];
      sum = neg_mul_add(norm(mean_[i] - ep_.sites()[i].mean), ep_.sites()[i].precision, sum);
    }
    return sum - ep_.linear().misfit(moments_);
  }

  /// A deep search that has lost the right path finds wrong ones that look no worse than what it
  /// pruned. EP's marginals give a lower bound on the evidence, the ELBO, and whatever of that the
  /// paths do not hold was pruned.
  void hold_to_ep(V log_found) {
    // The bound holds for any marginals, and is tighter for sharper ones than EP's calibrated.
    constexpr double kSharpness = 3;
    V bound = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      auto posterior = symbols_.template posterior<E>(i);
      posterior.score(widened(ep_.cavities()[i], kSharpness), evidence_);
      bound = bound - posterior.divergence_from_prior(evidence_);
      moments_[i] = posterior.moments();
      bound = neg_mul_add(moments_[i].variance / channel_.noise_variance,
                          ep_.linear().column_energy(i), bound);
      if (!symbols_.has_priors()) bound += std::log(static_cast<double>(posterior.size()));
    }
    const V excess = bound - ep_.linear().misfit(moments_) - log_found;
    pruned_log_odds_ = select(excess > 1, max(pruned_log_odds_, excess), pruned_log_odds_);
  }

  /// ln of the probability that x is one of the paths, and that it is not.
  struct Split {
    V log_found;
    V log_pruned;
  };

  void decide(Decisions<V>& decisions) {
    const V log_odds = clamp(pruned_log_odds_, -1e9, 30);
    const V spread = log(1 + exp(-abs(log_odds)));
    const Split split{min(-log_odds, 0) - spread, min(log_odds, 0) - spread};
    // Where the Gaussian detector agrees with the paths, it says little of what they left out.
    const V sharpness = (1 + exp(split.log_pruned)) * 0.5;
    for (std::size_t i = 0; i < size_; ++i) {
      const Gaussian<E> message = widened(ep_.cavities()[i], sharpness);
      if (symbols_.has_priors()) {
        mix_evidence(i, message, split);
        decisions.template decide_from_evidence<E>(i, evidence_);
      } else {
        decisions.approximate(i, message);
        auto posterior = mix_weights(i, message, split);
        decisions.decide_from_weights(i, posterior, {select(is_heard(i), -split.log_pruned, 0)});
      }
    }
  }

  /// The paths take any value at all for a silent stream.
  HWY_INLINE MaskOf<V> is_heard(std::size_t i) const {
    return !equal(ep_.linear().column_energy(i), 0);
  }

  HWY_INLINE AlphabetPosterior<E> mix_weights(std::size_t i, const Gaussian<E>& message,
                                              const Split& split) {
    const auto& points = symbols_.template alphabet<E>(i).points;
    auto posterior = symbols_.template posterior<E>(i);
    const V total = posterior.weigh(message);
    const V found = select(is_heard(i), weight_of(split.log_found), 0);
    const V rest = select(is_heard(i), weight_of(split.log_pruned), 1) / total;
    const V least = weight_of(V(kLowestExponent<V>)) / rest;  // Keeps subnormal numbers away
    const V* const shares = search_->shares(i);
    for (std::size_t j = 0; j < points.size(); ++j)
      posterior.weight(j) =
          mul_add(shares[points[j].level], found, max(posterior.weight(j), least) * rest);
    return posterior;
  }

  /// The same in logarithms, which can divide out a prior however sure it is.
  void mix_evidence(std::size_t i, const Gaussian<E>& message, const Split& split) {
    const auto& points = symbols_.template alphabet<E>(i).points;
    auto posterior = symbols_.template posterior<E>(i);
    posterior.score(message, evidence_);
    const V* const shares = search_->shares(i);
    const V peak = posterior.weigh(evidence_);
    const V normaliser = peak + log(posterior.total_weight());
    for (std::size_t j = 0; j < points.size(); ++j) {
      // A value that its prior alone kept out of the paths has not been ruled out by the channel.
      const V log_prior = posterior.log_prior(j);
      const V rest = evidence_[j] - normaliser + min(split.log_pruned - log_prior, 0);
      const V share = shares[points[j].level];
      const V found = select(share > 0, log(share) + split.log_found - log_prior, rest - 1e3);
      evidence_[j] = select(is_heard(i), max(found, rest) + log(1 + exp(-abs(found - rest))), 0);
    }
  }

  Effort effort_;
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  std::size_t size_;
  ExpectationPropagation<E> ep_;
  std::optional<TreeSearch<E>> search_;
  E* mean_;
  Moments<E>* moments_;
  V* evidence_;
  V pruned_log_odds_;
  MaskOf<V> doubtful_ = V(0) > 0;
};

UNMIX_KERNEL_END
