// Expectation propagation (Cespedes et al. 2014), with a Gaussian site for each unknown.
//
//   1. The posterior under the sites is Gaussian, with C = (H'H + noise diag(precisions))^-1.
//   2. An unknown's cavity is its posterior divided by its site.
//   3. The cavity times the true prior has the tilted mean and variance.
//   4. The new site is the one that would give the posterior those moments.
//
// The first sites are the prior's moments, so the first iteration is LMMSE.
#pragma once

#include "detect/calibration.h"
#include "detect/decisions.h"
#include "detect/linear_step.h"

UNMIX_KERNEL_BEGIN

/// `kSize` is the number of unknowns, or 0 if that is known only at run time.
template <class E, std::size_t kSize = 0>
class ExpectationPropagation {
  using V = RealOf<E>;
  static constexpr double kVarianceFloor = 1e-4;  ///< Of an annealed site, in squared spacings

 public:
  UNMIX_HD ExpectationPropagation(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                                  Scratch& scratch)
      : plan_(job.plan),
        channel_(channel),
        symbols_(symbols),
        linear_(channel, symbols, scratch),
        posterior_(linear_.size(), scratch),
        first_(job.shares_channels ? SitePosterior<E, kSize>(linear_.size(), scratch) : posterior_),
        keeps_first_(job.shares_channels && !symbols.has_priors()),
        sites_(scratch.take<Site<E>>(linear_.size())),
        cavities_(scratch.take<Gaussian<E>>(linear_.size())),
        tilted_(scratch.take<Moments<E>>(linear_.size())),
        floors_(scratch.take<V>(linear_.size())),
        calibration_(job, symbols, scratch) {
    for (std::size_t i = 0; i < linear_.size(); ++i)
      floors_[i] = kVarianceFloor * symbols.template alphabet<E>(i).min_squared_distance;
  }

  UNMIX_HD void solve(Decisions<V>& decisions) {
    start(0);
    iterate();
    decisions.decide(cavities_);
  }

  /// The first iteration. No prior is taken as narrower than `least_variance` squared spacings.
  UNMIX_HD void start(double least_variance) {
    const std::size_t unknowns = linear_.size();
    linear_.prepare();
    for (std::size_t i = 0; i < unknowns; ++i) sites_[i] = first_site(i, least_variance);
    if (channel_.new_h || channel_.new_noise || !keeps_first_) {
      linear_.factorise(sites_, first_);
    }
    update_cavities(first_);
  }

  /// The others.
  UNMIX_HD void iterate() {
    if (plan_.iterations == 1) return;
    const bool textbook = plan_.variant == EpVariant::kTextbook;
    const bool damps = plan_.damping > 0;
    if (!textbook) calibration_.start(sites_, cavities_);
    for (const double sharpness : plan_.sharpness) {
      if (!textbook) symbols_.all_moments(cavities_, sharpness, tilted_);  // Eq. 3
      for (std::size_t i = 0; i < linear_.size(); ++i) {
        const Site<E> proposal = textbook ? match_moments(i) : match_annealed_moments(i);  // Eq. 4
        sites_[i] = damps ? damp_site(sites_[i], proposal) : proposal;
      }
      linear_.factorise(sites_, posterior_);  // Eq. 1
      update_cavities(posterior_);            // Eq. 2
    }
    if (textbook) return;
    symbols_.all_moments(cavities_, 1, tilted_);
    calibration_.finish(linear_.misfit(tilted_), tilted_, cavities_);
  }

  UNMIX_HD const LinearStep<E, kSize>& linear() const { return linear_; }
  UNMIX_HD const InverseFactor<E, kSize>& first_factor() const { return first_.factor(); }
  UNMIX_HD const Site<E>* sites() const { return sites_; }
  UNMIX_HD const Gaussian<E>* cavities() const { return cavities_; }

 private:
  HWY_INLINE Site<E> first_site(std::size_t i, double least_variance) const {
    const Moments<E> prior = symbols_.template prior_moments<E>(i);
    return {prior.mean, 1 / max(prior.variance,
                                1e-13 + least_variance *
                                            symbols_.template alphabet<E>(i).min_squared_distance)};
  }

  UNMIX_HD void update_cavities(const SitePosterior<E, kSize>& posterior) {
    linear_.cavities(sites_, posterior, cavities_);
    posterior.require_invertible(false, channel_.faults);
  }

  /// The site that gives the posterior the moments of cavity times prior. Where its precision
  /// would be negative the old site stays.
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

  /// The same from a cavity that is softened at first and sharpened later. Only part of the cavity
  /// is divided out, which steadies the iteration as damping would, and never so much that the
  /// precision turns negative, so the site always moves.
  HWY_INLINE Site<E> match_annealed_moments(std::size_t i) const {
    constexpr double kShareOfCavity = 0.75;
    constexpr double kMostRemoved = 0.975;
    const Gaussian<E>& cavity = cavities_[i];
    const Moments<E>& tilted = tilted_[i];
    const V weight = min(kShareOfCavity * tilted.variance, kMostRemoved / cavity.precision);
    const V rest = neg_mul_add(weight, cavity.precision, 1);
    // The floor widens the site alone. On the tilted variance it would push a settled mean away.
    return {mul_add(cavity.shift, -weight, tilted.mean) * (1 / rest),
            rest / mul_add(floors_[i], rest, tilted.variance)};
  }

  static HWY_INLINE Site<E> divide(const Moments<E>& tilted, const Gaussian<E>& cavity) {
    const V tilted_precision = 1 / tilted.variance;
    const V precision = tilted_precision - cavity.precision;
    return {mul_add(tilted.mean, tilted_precision, -cavity.shift) * (1 / precision), precision};
  }

  /// Damps the natural parameters: the precision, and the precision times the mean.
  HWY_INLINE Site<E> damp_site(const Site<E>& old, const Site<E>& proposal) const {
    const V damping = plan_.damping;
    const V precision = damp(old.precision, proposal.precision, damping);
    const E shift = damp(old.mean * old.precision, proposal.mean * proposal.precision, damping);
    return {shift * (1 / precision), precision};
  }

  const Plan& plan_;
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  LinearStep<E, kSize> linear_;
  SitePosterior<E, kSize> posterior_;
  /// Without priors this depends on the channel alone, and outlives the block.
  SitePosterior<E, kSize> first_;
  bool keeps_first_;
  Site<E>* sites_;
  Gaussian<E>* cavities_;
  Moments<E>* tilted_;
  V* floors_;
  Calibration<E> calibration_;
};

UNMIX_KERNEL_END
