// Expectation propagation. LMMSE is its first iteration, and ZF that iteration with flat sites.
#pragma once

#include "detect/calibration.h"
#include "detect/decisions.h"
#include "detect/linear_step.h"

UNMIX_KERNEL_BEGIN

template <class E>
class ExpectationPropagation {
  using V = RealOf<E>;

 public:
  UNMIX_HD ExpectationPropagation(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                                  Scratch& scratch)
      : plan_(job.plan),
        channel_(channel),
        symbols_(symbols),
        linear_(channel, symbols, scratch),
        factor_(linear_.size(), scratch),
        first_factor_(job.shares_channels ? InverseFactor<E>(linear_.size(), scratch) : factor_),
        keeps_first_factor_(job.shares_channels && !symbols.has_priors()),
        sites_(scratch.take<Site<E>>(linear_.size())),
        cavities_(scratch.take<Gaussian<E>>(linear_.size())),
        tilted_(scratch.take<Moments<E>>(linear_.size())),
        calibration_(job, symbols, scratch) {}

  UNMIX_HD void solve(Decisions<V>& decisions) {
    start(0);
    iterate();
    for (std::size_t i = 0; i < linear_.size(); ++i) decisions.decide(i, cavities_[i]);
  }

  /// The first iteration. No prior is taken as narrower than `least_variance` squared spacings.
  UNMIX_HD void start(double least_variance) {
    const std::size_t unknowns = linear_.size();
    linear_.prepare();
    for (std::size_t i = 0; i < unknowns; ++i) sites_[i] = first_site(i, least_variance);
    if (channel_.new_h || channel_.new_noise || !keeps_first_factor_) {
      linear_.factorise(sites_, first_factor_);
    }
    update_cavities(first_factor_);
  }

  /// The others.
  UNMIX_HD void iterate() {
    if (plan_.iterations == 1) return;
    const bool textbook = plan_.variant == EpVariant::kTextbook;
    if (!textbook) calibration_.start(sites_, cavities_);
    for (const double sharpness : plan_.sharpness) {
      if (!textbook) symbols_.all_moments(cavities_, sharpness, tilted_);
      for (std::size_t i = 0; i < linear_.size(); ++i) {
        const Site<E> proposal = textbook ? match_moments(i) : match_annealed_moments(i);
        sites_[i] = plan_.damping > 0 ? damp_site(sites_[i], proposal) : proposal;
      }
      linear_.factorise(sites_, factor_);
      update_cavities(factor_);
    }
    if (textbook) return;
    symbols_.all_moments(cavities_, 1, tilted_);
    calibration_.finish(linear_, tilted_, cavities_);
  }

  /// The summed posterior variance over the squared spacing, which is about the expected errors.
  UNMIX_HD V normalised_variance() {
    symbols_.all_moments(cavities_, 1, tilted_);
    V sum = 0;
    for (std::size_t i = 0; i < linear_.size(); ++i)
      sum = mul_add(tilted_[i].variance, 1 / symbols_.template alphabet<E>(i).min_squared_distance,
                    sum);
    return sum;
  }

  UNMIX_HD const LinearStep<E>& linear() const { return linear_; }
  UNMIX_HD const InverseFactor<E>& first_factor() const { return first_factor_; }
  UNMIX_HD const Site<E>* sites() const { return sites_; }
  UNMIX_HD const Gaussian<E>* cavities() const { return cavities_; }

 private:
  HWY_INLINE Site<E> first_site(std::size_t i, double least_variance) const {
    if (plan_.method == DetectMethod::kZf) {
      // A silent stream gets a site, so that it does not make the others' matrix singular.
      return {zero<E>(), select(linear_.column_energy(i) > 0, 0, 1 / channel_.noise_variance)};
    }
    const Moments<E> prior = symbols_.template prior_moments<E>(i);
    return {prior.mean, 1 / max(prior.variance,
                                1e-13 + least_variance *
                                            symbols_.template alphabet<E>(i).min_squared_distance)};
  }

  UNMIX_HD void update_cavities(const InverseFactor<E>& factor) {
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

  /// The same from a cavity that is softened at first and sharpened later. Only part of the cavity
  /// is divided out, which steadies the iteration as damping would, and never so much that the
  /// precision turns negative, so the site always moves.
  HWY_INLINE Site<E> match_annealed_moments(std::size_t i) const {
    constexpr double kShareOfCavity = 0.75;
    constexpr double kMostRemoved = 0.975;
    constexpr double kVarianceFloor = 1e-4;
    const Gaussian<E>& cavity = cavities_[i];
    const Moments<E>& tilted = tilted_[i];
    const V weight = min(kShareOfCavity * tilted.variance, kMostRemoved / cavity.precision);
    const V rest = neg_mul_add(weight, cavity.precision, 1);
    // The floor widens the site alone. On the tilted variance it would push a settled mean away.
    const V floor = kVarianceFloor * symbols_.template alphabet<E>(i).min_squared_distance;
    return {mul_add(cavity.shift, -weight, tilted.mean) * (1 / rest),
            rest / mul_add(floor, rest, tilted.variance)};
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
  LinearStep<E> linear_;
  InverseFactor<E> factor_;
  /// Without priors this depends on the channel alone, and outlives the block.
  InverseFactor<E> first_factor_;
  bool keeps_first_factor_;
  Site<E>* sites_;
  Gaussian<E>* cavities_;
  Moments<E>* tilted_;
  Calibration<E> calibration_;
};

UNMIX_KERNEL_END
