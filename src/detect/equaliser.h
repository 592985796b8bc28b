// LMMSE and ZF, where the sites have mean 0 and are the same for every vector of a channel.
//
//   1. C = (H'H + noise diag(site precisions))^-1, once for a channel. ZF's sites are flat.
//   2. The posterior mean is C H'y.
//   3. Each stream is decided from its posterior divided by its site, which is the unbiased
//      estimate with its variance. For one stream that is exact.
//
// A vector takes so little work that each stage runs over all the steps of a tile at once.
#pragma once

#include "detect/channel.h"
#include "detect/decisions.h"
#include "detect/site_posterior.h"

UNMIX_KERNEL_BEGIN

/// `kStreams` is 0 for any number of streams.
template <class V, std::size_t kStreams = 0>
class Equaliser {
  using C = Complex<V>;
  static constexpr std::size_t kMostInFilter = 4;  ///< Antennas

 public:
  UNMIX_HD Equaliser(const Job& job, Scratch& scratch)
      : zero_forcing_(job.plan.method == DetectMethod::kZf),
        most_steps_(steps_in_cache(job)),
        channel_(job, most_steps_, scratch),
        symbols_(job, scratch),
        decisions_(job, symbols_, most_steps_, scratch),
        gram_(job.streams, scratch),
        posterior_(job.streams, scratch),
        site_precisions_(scratch.take<V>(job.streams)),
        mean_(scratch.take<C>(gram_.padded_size())),
        filter_(scratch.take<C>(kMostInFilter * kStreams)),
        cavities_(scratch.take<Gaussian<C>>(most_steps_ * job.streams)),
        faults_(scratch.take<Faults<V>>(most_steps_)) {
    for (std::size_t k = 0; k < job.streams; ++k)
      site_precisions_[k] = 1 / symbols_.template uniform_moments<C>(k).variance;
  }

  UNMIX_HD std::size_t most_steps() const { return most_steps_; }

  /// Returns whether every lane is settled.
  UNMIX_HD bool solve(const Tile& tile) {
    const bool holds = (tile.moving & (kChannelOperands | set_of(kNoise))) == 0;
    const std::size_t held = holds ? tile.steps : 1;
    V worst = 0;
    for (std::size_t first = 0; first < tile.steps; first += held) {
      channel_.load_channel(tile, first);
      const bool is_new = channel_.new_h || channel_.new_noise;
      if (is_new) prepare();
      // The factorisation is one long chain, and this gives the processor other work beside it.
      if (first == 0) channel_.load_samples(tile);
      worst = max(worst, channel_.faults.code);
      for (std::size_t step = first; step < first + held; ++step) channel_.whiten_for_filter(step);
      equalise(tile, first, first + held, is_new);
    }
    symbols_.load_block(tile, faults_[0]);
    decisions_.decide(cavities_, tile.steps, held);
    return decisions_.store(tile, faults_, !any(worst > 0) && !symbols_.has_priors());
  }

  UNMIX_HD const Faults<V>& faults(std::size_t step) const { return faults_[step]; }
  HWY_INLINE MaskOf<V> doubtful() const { return V(0) > 0; }

 private:
  /// As many as keep the samples, the cavities and the LLRs within most of a first-level cache.
  static UNMIX_HD std::size_t steps_in_cache(const Job& job) {
    if (job.inputs[kPrior] || V::kWidth == 1) return 1;
    const std::size_t lanes = 2 * job.antennas + job.streams * (3 + job.plan.bits_per_symbol);
    return std::clamp<std::size_t>(22UL * 1024 / (lanes * sizeof(V)), 1, 16);
  }

  HWY_INLINE void prepare() {
    if (channel_.new_h) {
      gram(channel_.h, channel_.antennas, gram_);
      channel_.turn_into_filter();
    }
    const V noise = channel_.noise_variance;
    posterior_.compute(gram_, noise, [&](std::size_t k) HWY_ATTR UNMIX_INLINE {  // Eq. 1
      // A silent stream gets a site, so that it does not make the others' matrix singular.
      return zero_forcing_ ? select(gram_.at(k, k).re > 0, 0, 1 / noise) : site_precisions_[k];
    });
    posterior_.require_invertible(zero_forcing_, channel_.faults);
  }

  /// For up to four layers on two or four antennas, C H' is worth forming: it then costs a vector
  /// less than the two triangular products of C, and a channel little more than a few vectors.
  template <std::size_t kAntennas = (kStreams > 0 ? kMostInFilter : 0)>
  HWY_INLINE void equalise(const Tile& tile, std::size_t first, std::size_t end, bool is_new) {
    if constexpr (kAntennas > 0) {
      if (channel_.antennas != kAntennas) return equalise<kAntennas - 2>(tile, first, end, is_new);
      if (is_new) form_filter(kAntennas);
    }
    // Copies, which the compiler need not read again after every store.
    const Lookahead ahead = channel_.lookahead(tile);
    const Faults<V> faults = channel_.faults;
    const SitePosterior<C, kStreams> posterior = posterior_;
    const std::size_t antennas = kAntennas > 0 ? kAntennas : channel_.antennas;
    const std::size_t streams = gram_.size();
    const C* const filter = kAntennas > 0 ? filter_ : channel_.h;
    const C* y = channel_.y + first * antennas;
    Gaussian<C>* cavity = cavities_ + first * streams;
    for (std::size_t step = first; step < end; ++step, y += antennas) {
      C in_registers[std::max<std::size_t>(kStreams, 1)];
      C* const x = kStreams > 0 ? in_registers : mean_;
      if constexpr (kStreams > 0) {
        matched_filter(filter, y, antennas, in_registers);
      } else {
        // The last solve may have left a NaN in the padding.
        x[gram_.padded_size() - 1] = zero<C>();
        matched_filter(filter, y, antennas, streams, x);
      }
      if constexpr (kAntennas == 0) posterior.solve(x);  // Eq. 2
      for (std::size_t k = 0; k < streams; ++k) {        // Eq. 3
        const Gaussian<C> message = posterior.cavity(k, x[k]);
        *cavity++ = {kAntennas > 0 ? x[k] : message.shift, message.precision};
      }
      faults_[step] = faults;
      ahead.fetch(step);
    }
  }

  /// Eq. 2 and 3 for each antenna alone. Both are linear, so a vector's shifts are then filter' y.
  HWY_INLINE void form_filter(std::size_t antennas) {
    const SitePosterior<C, kStreams> posterior = posterior_;
    for (std::size_t m = 0; m < antennas; ++m) {
      C row[kStreams];
      UNMIX_FOR(k, 0, kStreams) row[k] = conj(channel_.h[m * kStreams + k]);
      posterior.solve(row);
      UNMIX_FOR(k, 0, kStreams) filter_[m * kStreams + k] = conj(posterior.cavity(k, row[k]).shift);
    }
  }

  bool zero_forcing_;
  std::size_t most_steps_;
  Channel<V> channel_;
  Symbols<V> symbols_;
  Decisions<V> decisions_;
  Triangle<C, kStreams> gram_;
  SitePosterior<C, kStreams> posterior_;
  V* site_precisions_;
  C* mean_;
  C* filter_;
  Gaussian<C>* cavities_;  ///< [step, stream]
  Faults<V>* faults_;
};

UNMIX_KERNEL_END
