// Regression under a spike-and-slab prior that is learned, by expectation propagation:
//
//   match each column's Gaussian site to its tilted moments      (1)
//   leave out the columns that together explain next to nothing  (2)
//   find the Gaussian posterior, and each column's cavity        (3)  site_posterior.h
//   noise = residual / (samples - degrees of freedom)            (4)
//   learn the prior, and tilt the cavities by it                 (5)  spike_and_slab.h
//
// It averages over supports, which weak effects need. Its estimate of the evidence is no bound, and
// may fall on the way.
#pragma once

#include <numeric>

#include "core/parallel.h"
#include "variational/ridge.h"
#include "variational/site_posterior.h"
#include "variational/spike_and_slab.h"

namespace unmix::variational {

/// A model for `coordinate_ascent`.
template <class E>
class SparseModel {
  static constexpr double kHalf = Design<E>::kHalf;
  static constexpr double kDamping = 0.7;
  /// For `likeliest_noise`. The first predicts best, and the second makes 95% intervals cover 95%.
  static constexpr double kEdgesInTheSearch = 0.5, kEdgesInTheResult = 1.5;

 public:
  /// The prior starts with the given power, or else searches for it.
  SparseModel(const Design<E>& design, Sites<E> start, double noise,
              std::optional<double> power = {})
      : design_(&design),
        posterior_(design),
        prior_(kHalf, power),
        from_ridge_end_(std::ssize(start.kept) == design.x.cols()) {
    posterior_.solve(std::move(start), noise);
    noise_ = design.likeliest_noise(posterior_.error.squaredNorm(), undetermined());
    tilt();
    next_ = trusted_sites(power ? step_ : 1);
  }

  void initialise(int) { try_move(0); }

  void update_factors() {
    heartbeat();
    VectorOf<E> change = posterior_.error;
    posterior_.solve(std::move(next_), noise_);  // Step 3
    change -= posterior_.error;
    // Correlated columns that all move at once overshoot, and the fit then swings back.
    if (change_.size() > 0 &&
        std::real(change.dot(change_)) < -0.3 * change.norm() * change_.norm())
      step_ *= kDamping;
    change_ = change;
    noise_growth_ = std::pow(likeliest_noise(kEdgesInTheSearch) / noise_, step_);
    noise_ *= noise_growth_;
    tilt();
    next_ = trusted_sites(step_);
    ++iterations_;
  }

  /// A search from the sparse end that comes to want more columns than there are samples has either
  /// overfitted or met an answer that is not sparse. Both are best reached from the ridge end.
  bool try_move(double) {
    if (from_ridge_end_ || !posterior_.is_wide(next_)) return false;
    *this = ridge_end(*design_);
    return true;
  }

  /// The fit has moved by under `tol` nats for each degree of freedom, and the noise hardly at all.
  bool has_settled(double, double tol) const {
    return iterations_ > 1 && std::abs(noise_growth_ - 1) < 0.01 &&
           kHalf * change_.squaredNorm() / noise_ < tol * (1 + posterior_.determined);
  }

  double noise() const { return noise_; }

  double elbo() const {
    const double cavity_misfit =
        ((posterior_.cavity_mean - posterior_.mean).array().abs2() * posterior_.sparsity).sum();
    return design_->log_evidence(design_->samples * std::log(noise_) + posterior_.log_determinant,
                                 (posterior_.error.squaredNorm() - cavity_misfit) / noise_,
                                 noise_) +
           tilted_.log_normaliser;
  }

  Coefficients<E> posterior() const {
    // The noise is itself uncertain, so predictions have the variance of a Student's t.
    const double widening = 1 + 1 / (kHalf * std::max(undetermined() - 1 / kHalf, 2.0));
    Coefficients<E> found = posterior_.coefficients(widening * likeliest_noise(kEdgesInTheResult));
    found.inclusion = tilted_.inclusion;
    found.free_variances = found.noise / posterior_.sparsity;
    return found;
  }

 private:
  /// Independent columns can hardly tell noise from signal, and then it starts with little noise,
  /// which lets the strong ones show. Correlated columns can, and may need far more power.
  static SparseModel ridge_end(const Design<E>& design) {
    constexpr double kNoise = 0.2;
    constexpr double kClearGain = 2;  // Nats
    const Index columns = design.x.cols();
    const RidgeBasis<E> basis(design);
    const RidgeModel<E> usual(design, basis, {}, kNoise,
                              static_cast<double>(columns) / (1 - kNoise));
    RidgeModel<E> best = usual;
    best.search_penalties(kClearGain);
    if (best.noise() > kNoise || best.elbo() < usual.elbo() + kClearGain) best = usual;
    const double power = 1 / best.precision();
    return {design, ridge_sites<E>(columns, power), best.noise(), power};
  }

  double undetermined() const { return std::max(design_->samples - posterior_.determined, 1.0); }
  Eigen::ArrayXd cavity_variances() const { return noise_ / posterior_.sparsity; }

  /// Step 4. One more residual of the present size keeps it off 0 where the columns could fit
  /// anything. A column on the edge of inclusion follows the data more than a Gaussian site can,
  /// and `edges` is how much of those further degrees of freedom to count.
  double likeliest_noise(double edges) const {
    const double further = ((tilted_.variance - site_variance()) / cavity_variances()).max(0).sum();
    return design_->likeliest_noise(
        posterior_.error.squaredNorm() + noise_,
        std::max({undetermined() - edges * further, undetermined() / 2, 1.0}));
  }

  /// The tilted variance, as far as a site can have it. A site's precision must be positive, and
  /// one that is much wider than its gain implies makes correlated columns oscillate.
  Eigen::ArrayXd site_variance() const {
    constexpr double kMostWidening = 3;
    return tilted_.variance.min(cavity_variances() *
                                (1 - least_share()).min(kMostWidening * tilted_.gain));
  }

  /// The least precision of a site, over its cavity's.
  Eigen::ArrayXd least_share() const { return tilted_.shrinkage.min(0.01); }

  /// Step 5.
  void tilt() {
    const auto columns = static_cast<double>(posterior_.mean.size());
    tilted_ = prior_.tilt(posterior_.cavity_mean.cwiseAbs2(), cavity_variances(),
                          noise_ / (std::max(design_->samples, 1.0) * std::sqrt(columns)), step_);
  }

  /// Where columns outnumber the samples, many can claim the same effect at once. So a step is
  /// shortened until the prior variance of y grows by little.
  Sites<E> trusted_sites(double step) const {
    constexpr double kMostGrowth = 1.3;
    for (;; step /= 2) {
      Sites<E> sites = matched_sites(step);
      if (!from_ridge_end_ || !posterior_.is_wide(sites) || step < 1e-3 ||
          sites.precisions.cwiseInverse().sum() < kMostGrowth * posterior_.prior_variance())
        return sites;
    }
  }

  /// Steps 1 and 2, going this share of the way from the posterior's moments.
  Sites<E> matched_sites(double step) const {
    const Eigen::ArrayXd cavity = cavity_variances();
    const Eigen::ArrayXd variance = step * site_variance() + (1 - step) * posterior_.gains * cavity;
    const Eigen::ArrayX<E> mean =
        step * tilted_.gain * posterior_.cavity_mean.array() + (1 - step) * posterior_.mean.array();
    const Eigen::ArrayXd precision = (cavity / variance - 1).max(least_share()).min(1e9) / cavity;
    const Eigen::ArrayX<E> shift =
        mean * precision + (mean - posterior_.cavity_mean.array()) / cavity;
    std::vector<Index> kept = worth_keeping((mean.abs2() + variance) * posterior_.energies);
    return {kept, precision(kept), shift(kept)};
  }

  /// Step 2, given the energy that each column is expected to explain. What is left out becomes
  /// noise.
  std::vector<Index> worth_keeping(const Eigen::ArrayXd& explained) const {
    constexpr double kShareOfNoise = 0.02;
    std::vector<Index> order(explained.size()), kept;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index j) { return explained[j]; });
    double allowance = kShareOfNoise * noise_ * design_->samples;
    for (const Index j : order) {
      if (tilted_.inclusion[j] > 0.5 || (allowance -= explained[j]) < 0) kept.push_back(j);
    }
    std::ranges::sort(kept);
    return kept;
  }

  const Design<E>* design_;
  SitePosterior<E> posterior_;
  SpikeAndSlab prior_;
  bool from_ridge_end_;
  Tilted tilted_;
  Sites<E> next_;
  double noise_ = 0;
  double step_ = kDamping;
  VectorOf<E> change_;  ///< Of the fitted values, in the last iteration
  double noise_growth_ = 1;
  int iterations_ = 0;
};

}  // namespace unmix::variational
