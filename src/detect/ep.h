// Expectation propagation. LMMSE is its first iteration, and ZF that iteration with flat sites.
#pragma once

#include "detect/decisions.h"
#include "detect/linear_step.h"
extern "C" double unmix_tune[32];
UNMIX_KERNEL_BEGIN

template <class E>
class ExpectationPropagation {
  using V = RealOf<E>;

 public:
  ExpectationPropagation(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                         Scratch& scratch)
      : plan_(job.plan),
        channel_(channel),
        symbols_(symbols),
        linear_(channel, symbols, scratch),
        factor_(linear_.size(), scratch),
        first_factor_(job.shares_channels ? InverseFactor<E>(linear_.size(), scratch) : factor_),
        keeps_first_factor_(job.shares_channels && !symbols.has_priors()),
        sites_(scratch.take<Site<E>>(linear_.size())),
        cavities_(scratch.take<Gaussian<E>>(linear_.size())) {}

  void solve(Decisions<V>& decisions) {
    const std::size_t unknowns = linear_.size();
    linear_.prepare();
    for (std::size_t i = 0; i < unknowns; ++i) sites_[i] = first_site(i);
    if (channel_.new_h || channel_.new_noise || !keeps_first_factor_) {
      linear_.factorise(sites_, first_factor_);
    }
    update_cavities(first_factor_);

    for (std::size_t i = 0; i < unknowns; ++i) first_precision_[i] = cavities_[i].precision;
    double variance_floor = unmix_tune[0];
    temper_ = unmix_tune[2]; damping_ = unmix_tune[6]; cap_ = unmix_tune[3];
    for (int iteration = 1; iteration < plan_.iterations; ++iteration) {
      for (std::size_t i = 0; i < unknowns; ++i) {
        const Site<E> proposal = plan_.variant == EpVariant::kTextbook
                                     ? match_moments(i)
                                     : match_moments_cautiously(i, variance_floor);
        sites_[i] = damp_site(sites_[i], proposal);
      }
      linear_.factorise(sites_, factor_);
      update_cavities(factor_);
      variance_floor *= unmix_tune[1]; temper_ *= unmix_tune[8]; damping_ *= unmix_tune[9]; 
    }
 if (plan_.iterations > 1 && plan_.variant != EpVariant::kTextbook) calibrate();
    for (std::size_t i = 0; i < unknowns; ++i) decisions.decide(i, cavities_[i]);
  }

 private:
  void calibrate() {
    V spread = 0;
    for (std::size_t i = 0; i < linear_.size(); ++i) { const auto m = symbols_.moments(i, cavities_[i]); sites_[i].mean = m.mean; spread += m.variance * cavities_[i].precision; }
    const double m = channel_.antennas;
    const V misfit = linear_.misfit(sites_);
    const V z = log(misfit / m) ;
    const V gamma = unmix_tune[16] / (1 + exp(-(unmix_tune[13] + unmix_tune[14] * std::pow(m, unmix_tune[18]) * z + unmix_tune[15] * std::log(linear_.size()*kParts<E>/8.0) + unmix_tune[17]*spread/linear_.size())));
    for (std::size_t i = 0; i < linear_.size(); ++i) {
      const V ratio = clamp((first_precision_[i]+1e-20) / (cavities_[i].precision+1e-20), 0, 1);
      cavities_[i] = widened(cavities_[i], exp(gamma * log(ratio)));
    }
  }
  double temper_, damping_, cap_;
  V first_precision_[512];
  HWY_INLINE Site<E> first_site(std::size_t i) const {
    if (plan_.method == DetectMethod::kZf) {
      // A silent stream gets a site, so that it does not make the others' matrix singular.
      return {zero<E>(), select(linear_.column_energy(i) > 0, 0, 1 / channel_.noise_variance)};
    }
    const Moments<E> prior = symbols_.template prior_moments<E>(i);
    return {prior.mean, 1 / max(prior.variance, 1e-13)};
  }

  void update_cavities(const InverseFactor<E>& factor) {
    const V inflation = linear_.cavities(sites_, factor, cavities_);
    const bool regularised = plan_.method != DetectMethod::kZf;
    channel_.faults.require(
        regularised && !kIsSingle<V> ? is_finite(inflation) : inflation < kMaxVarianceInflation<V>,
        Status::kSingular);
  }

  /// The site that gives the posterior the moments of cavity times prior. Where its precision
  /// would be negative the old site stays (Cespedes et al. 2014).
  HWY_INLINE Site<E> match_moments(std::size_t i) const {
    constexpr double kLeastVariance = (kIsSingle<V> ? 1e-6 : 1e-12) * (kIsComplex<E> ? 1 : 2);
    const Gaussian<E> cavity =
        widened(cavities_[i], min(1 / (kLeastVariance * cavities_[i].precision), 1));
    Moments<E> tilted = symbols_.moments(i, cavity);
    tilted.variance = max(tilted.variance, kLeastVariance);
    const Site<E> site = divide(tilted, cavity);
    const auto proper = site.precision > 0;
    return {select(proper, site.mean, sites_[i].mean),
            select(proper, site.precision, sites_[i].precision)};
  }

  HWY_INLINE Site<E> match_moments_cautiously(std::size_t i, double variance_floor) const {
    const Gaussian<E> cavity = widened(cavities_[i], temper_);
    Moments<E> tilted = symbols_.moments(i, cavity);
    tilted.variance = max(tilted.variance,
                          variance_floor * symbols_.template alphabet<E>(i).min_squared_distance);
    Gaussian<E> c2 = widened(cavities_[i], unmix_tune[4]);
    return divide(tilted, widened(c2, min(unmix_tune[3] / (tilted.variance * c2.precision), 1)));
  }

  static HWY_INLINE Gaussian<E> widened(const Gaussian<E>& message, V share_of_precision) {
    return {message.shift * share_of_precision, message.precision * share_of_precision};
  }

  static HWY_INLINE Site<E> divide(const Moments<E>& tilted, const Gaussian<E>& cavity) {
    const V tilted_precision = 1 / tilted.variance;
    const V precision = tilted_precision - cavity.precision;
    return {mul_add(tilted.mean, tilted_precision, -cavity.shift) * (1 / precision), precision};
  }

  /// Damps the natural parameters: the precision, and the precision times the mean.
  HWY_INLINE Site<E> damp_site(const Site<E>& old, const Site<E>& proposal) const {
    if (unmix_tune[5] == 1 && plan_.variant != EpVariant::kTextbook)
      return {damp(old.mean, proposal.mean, damping_),
              1 / damp(1 / old.precision, 1 / proposal.precision, unmix_tune[7])};
    const V damping = plan_.variant == EpVariant::kTextbook ? plan_.damping : damping_;
    const V precision = damp(old.precision, proposal.precision, damping);
    const E shift = damp(old.mean * old.precision, proposal.mean * proposal.precision, damping);
    return {shift * (1 / precision), precision};
  }

  const Plan& plan_;
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  LinearStep<E> linear_;
  InverseFactor<E> factor_;
  /// Without priors this depends on the channel alone, and outlives the block.
  InverseFactor<E> first_factor_;
  bool keeps_first_factor_;
  Site<E>* sites_;
  Gaussian<E>* cavities_;
};

UNMIX_KERNEL_END
