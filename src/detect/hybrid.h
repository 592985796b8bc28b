// K-best, and the passes of `auto`. The posterior is that of the surviving paths, plus a Gaussian
// detector's for whatever probability the search had to prune.
#pragma once

#include "detect/ep.h"
#include "detect/tree_search.h"

UNMIX_KERNEL_BEGIN

template <class V>
class Hybrid {
  using T = typename V::Scalar;
  static constexpr double kSureLogOdds = -5;
  static constexpr double kSureVariance = 1e-4;
  /// The search divides the Gaussian prior out again, which would cancel if that were a needle.
  static constexpr double kLeastPriorVariance = 0.05;

 public:
  Hybrid(const Job& job, Channel<V>& channel, const Symbols<V>& symbols, Scratch& scratch)
      : effort_(job.effort),
        channel_(channel),
        symbols_(symbols),
        size_(symbols.template unknowns<V>()),
        ep_(job, channel, symbols, scratch),
        mean_(scratch.take<V>(size_)),
        evidence_(scratch.take<V>(job.plan.levels)) {
    if (effort_.search == nullptr) return;
    ordering_.emplace(size_, scratch);
    search_.emplace(*effort_.search, symbols, job.plan.levels, scratch);
  }

  void solve(Decisions<V>& decisions) {
    ep_.start(search_ ? kLeastPriorVariance : 0);
    const auto orthogonal = nearly_orthogonal();
    if (effort_.only_if_orthogonal) {
      channel_.faults.doubtful = !orthogonal;
      if (!any(orthogonal)) return;
    }
    if (search_) search();
    if (effort_.iterates) ep_.iterate();
    if (search_) {
      decide(decisions);
      if (!effort_.last) channel_.faults.doubtful = search_->doubt > kSureLogOdds;
    } else {
      for (std::size_t i = 0; i < size_; ++i) decisions.decide(i, ep_.cavities()[i]);
      if (!effort_.last && !effort_.only_if_orthogonal)
        channel_.faults.doubtful = !(orthogonal | (ep_.normalised_variance() < kSureVariance));
    }
  }

 private:
  /// Whether LMMSE loses under 3 dB to interference on the whole. EP is then as good as exact.
  MaskOf<V> nearly_orthogonal() const {
    V loss = 0;
    for (std::size_t i = 0; i < size_; ++i)
      loss += ep_.linear().column_energy(i) /
              max(ep_.cavities()[i].precision * channel_.noise_variance, 1e-30);
    return loss < 2 * static_cast<double>(size_);
  }

  void search() {
    if (channel_.new_h || channel_.new_noise || symbols_.has_priors())
      ordering_->order(ep_.first_factor());
    ep_.linear().posterior_mean(mean_);
    ordering_->centre(mean_);
    search_->run(*ordering_, ep_.sites(), channel_.noise_variance);
  }

  void decide(Decisions<V>& decisions) {
    const V log_odds = clamp(search_->doubt, -1e9, 30);
    const V spread = log(1 + exp(-abs(log_odds)));
    const V log_found = min(-log_odds, 0) - spread;
    const V log_pruned = min(log_odds, 0) - spread;
    // Where the Gaussian detector agrees with the paths, it says little of what they left out.
    const V sharpness = (1 + exp(log_pruned)) * 0.5;
    for (std::size_t i = 0; i < size_; ++i) {
      const Alphabet<T>& alphabet = symbols_.template alphabet<V>(i);
      auto posterior = symbols_.template posterior<V>(alphabet, symbols_.axis(i).stream);
      posterior.score(widened(ep_.cavities()[i], sharpness), evidence_);
      const auto heard = !equal(ep_.linear().column_energy(i), 0);
      const V normaliser = posterior.log_normaliser(evidence_);
      for (std::size_t j = 0; j < alphabet.points.size(); ++j) {
        // A value that its prior alone kept out of the paths has not been ruled out by the channel.
        const V log_prior = posterior.log_prior(j);
        const V rest = evidence_[j] - normaliser + min(log_pruned - log_prior, 0);
        const V share = search_->share(ordering_->depth_of[i], alphabet.points[j].level);
        const V found = select(share > 0, log(share) + log_found - log_prior, rest - 1e3);
        evidence_[j] = select(heard, max(found, rest) + log(1 + exp(-abs(found - rest))), 0);
      }
      decisions.decide_axis(i, evidence_);
    }
  }

  Effort effort_;
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  std::size_t size_;
  ExpectationPropagation<V> ep_;
  std::optional<Ordering<V>> ordering_;
  std::optional<TreeSearch<V>> search_;
  V* mean_;
  V* evidence_;
};

UNMIX_KERNEL_END
