// Exact detection: a depth-first walk over every candidate vector.
#pragma once

#include "core/parallel.h"
#include "detect/channel.h"
#include "detect/decisions.h"

UNMIX_KERNEL_BEGIN

template <class V>
class MaximumLikelihood {
  using C = Complex<V>;
  using Sum = LogSum<V>;

 public:
  MaximumLikelihood(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                    Scratch& scratch)
      : channel_(channel),
        symbols_(symbols),
        sums_(job.plan.demap == Demap::kApp),
        stride_(std::size_t{1} << job.plan.bits_per_symbol),
        residuals_(scratch.take<C>(job.streams * job.antennas)),
        log_priors_(scratch.take<V>(job.streams * stride_)),
        marginals_(scratch.take<Sum>(job.streams * stride_)),
        evidence_(scratch.take<V>(stride_)) {}

  void solve(Decisions<V>& decisions) {
    start();
    visit(0, 0);
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      for (std::size_t j = 0; j < points(k).size(); ++j) {
        const Sum& marginal = marginals_[k * stride_ + j];
        evidence_[j] = sums_ ? marginal.peak + log(marginal.sum) : marginal.peak;
      }
      decisions.template decide_from_evidence<C>(k, evidence_);
    }
  }

 private:
  const auto& points(std::size_t k) const { return symbols_.modulation(k).plane.points; }
  HWY_INLINE const C& h(std::size_t m, std::size_t k) const {
    return channel_.h[m * channel_.streams + k];
  }
  static HWY_INLINE Sum empty() { return {std::numeric_limits<typename V::Scalar>::lowest(), 0}; }

  void start() {
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      const auto prior = symbols_.template posterior<C>(k);
      for (std::size_t j = 0; j < points(k).size(); ++j) {
        log_priors_[k * stride_ + j] = prior.log_prior(j);
        marginals_[k * stride_ + j] = empty();
      }
    }
    last_energy_ = 0;
    for (std::size_t m = 0; m < channel_.antennas; ++m) {
      residuals_[m] = channel_.y[m];
      last_energy_ = norm_add(h(m, channel_.streams - 1), last_energy_);
    }
  }

  /// Credits point j of stream k with the candidates below it. Its own prior is left out of its
  /// marginal, which is then extrinsic.
  HWY_INLINE void credit(std::size_t k, std::size_t j, V prior_above, const Sum& below,
                         Sum& total) {
    Sum& marginal = marginals_[k * stride_ + j];
    marginal = log_add(marginal, shifted(below, prior_above), sums_);
    total = log_add(total, shifted(below, log_priors_[k * stride_ + j]), sums_);
  }

  /// Sums likelihood times prior over streams k and later, the earlier ones being fixed.
  Sum visit(std::size_t k, V prior_above) {  // NOLINT(misc-no-recursion)
    if (k + 1 == channel_.streams) return visit_last(k, prior_above);
    const C* residual = residuals_ + k * channel_.antennas;
    C* next = residuals_ + (k + 1) * channel_.antennas;
    Sum total = empty();
    for (std::size_t j = 0; j < points(k).size(); ++j) {
      const C point = value_of<C>(points(k)[j]);
      for (std::size_t m = 0; m < channel_.antennas; ++m)
        next[m] = neg_mul_add(h(m, k), point, residual[m]);
      credit(k, j, prior_above, visit(k + 1, prior_above + log_priors_[k * stride_ + j]), total);
    }
    return total;
  }

  /// |r - h a|^2 = |r - h c|^2 + |h|^2 |a - c|^2 about the least-squares c: two sums of squares,
  /// so nothing cancels at high SNR, and each point costs the same whatever the antenna count.
  Sum visit_last(std::size_t k, V prior_above) {
    if (++visits_ % 256 == 0) heartbeat();
    const C* residual = residuals_ + k * channel_.antennas;
    C centre = zero<C>();
    for (std::size_t m = 0; m < channel_.antennas; ++m)
      centre = conj_mul_add(h(m, k), residual[m], centre);
    centre = centre * select(last_energy_ > 1e-30, 1 / last_energy_, 0);
    V unexplained = 0;
    for (std::size_t m = 0; m < channel_.antennas; ++m) {
      unexplained = norm_add(neg_mul_add(h(m, k), centre, residual[m]), unexplained);
    }
    const V scale = -1 / channel_.noise_variance;
    Sum total = empty();
    for (std::size_t j = 0; j < points(k).size(); ++j) {
      const V distance =
          mul_add(norm(value_of<C>(points(k)[j]) - centre), last_energy_, unexplained);
      credit(k, j, prior_above, {distance * scale, 1}, total);
    }
    return total;
  }

  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  bool sums_;
  std::size_t stride_;
  C* residuals_;  ///< At each depth, y less the streams fixed so far
  V* log_priors_;
  Sum* marginals_;
  V* evidence_;
  V last_energy_;
  std::size_t visits_ = 0;
};

UNMIX_KERNEL_END
