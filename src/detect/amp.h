// Complex approximate message passing, with a variance for every element.
#pragma once

#include "detect/channel.h"
#include "detect/decisions.h"

UNMIX_KERNEL_BEGIN

template <class V>
class ApproximateMessagePassing {
  using C = Complex<V>;

 public:
  UNMIX_HD ApproximateMessagePassing(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                                     Scratch& scratch)
      : plan_(job.plan),
        samples_(job.complex_samples()),
        tail_(job.is_real ? 2 : 1),
        channel_(channel),
        symbols_(symbols),
        x_(scratch.take<Moments<C>>(job.streams)),
        posteriors_(scratch.take<Moments<C>>(job.streams)),
        messages_(scratch.take<Gaussian<C>>(job.streams)),
        scaled_residual_(scratch.take<C>(job.antennas)),
        gram_(job.streams, scratch) {}

  UNMIX_HD void solve(Decisions<V>& decisions) {
    if (channel_.new_h) independent_ = columns_look_independent();
    channel_.faults.require(independent_, Status::kUnsuited);
    for (std::size_t k = 0; k < channel_.streams; ++k)
      x_[k] = symbols_.template prior_moments<C>(k);
    for (std::size_t m = 0; m < channel_.antennas; ++m) scaled_residual_[m] = zero<C>();
    for (int iteration = 0; iteration < plan_.iterations; ++iteration) {
      linear_step();
      scalar_step(iteration + 1 == plan_.iterations);
    }
    require_convergence();
    decisions.decide(messages_);
  }

 private:
  /// On correlated columns AMP settles, confidently, on wrong symbols that fit y. For independent
  /// entries, -(M - 1) ln(1 - |correlation|^2) of a pair of columns is exponential with mean 1.
  UNMIX_HD MaskOf<V> columns_look_independent() {
    gram(channel_.h, channel_.antennas, gram_);
    V total = 0;
    V largest = 0;
    for (std::size_t i = 1; i < channel_.streams; ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        const V energies = max(gram_.at(i, i).re * gram_.at(j, j).re, 1e-30);
        const V surprise = log(1 - norm(gram_.at(i, j)) / energies) * (1.0 - channel_.antennas);
        total += surprise;
        largest = max(largest, surprise);
      }
    }
    const auto pairs = static_cast<double>(channel_.streams * (channel_.streams - 1)) / 2;
    return (total < 1.2 * pairs + 3 * std::sqrt(tail_ * pairs) + 5 * tail_) &
           (largest < tail_ * (std::log1p(pairs) + 9));
  }

  /// Antenna m's signal, as the current moments of x predict it: H x and |H|^2 v.
  HWY_INLINE Moments<C> predict(std::size_t m) const {
    const C* row = channel_.h + m * channel_.streams;
    C from_real = zero<C>();
    C from_imaginary = zero<C>();
    V variance = 0;
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      from_real = mul_add(row[k], x_[k].mean.re, from_real);
      from_imaginary = mul_add(row[k], x_[k].mean.im, from_imaginary);
      variance = mul_add(norm(row[k]), x_[k].variance, variance);
    }
    return {C(from_real.re - from_imaginary.im, from_real.im + from_imaginary.re), variance};
  }

  /// One pass over H, a row at a time.
  UNMIX_HD void linear_step() {
    for (std::size_t k = 0; k < channel_.streams; ++k) messages_[k] = {zero<C>(), 0};
    V misfit = 0;
    for (std::size_t m = 0; m < channel_.antennas; ++m) {
      const Moments<C> signal = predict(m);
      const C residual = mul_add(scaled_residual_[m], signal.variance,
                                 channel_.y[m] - signal.mean);  // With the Onsager term
      const V weight = 1 / (channel_.noise_variance + signal.variance);
      const C scaled = scaled_residual_[m] = residual * weight;
      misfit = mul_add(norm(residual), weight, misfit);
      const C* row = channel_.h + m * channel_.streams;
      for (std::size_t k = 0; k < channel_.streams; ++k) {
        messages_[k] = {conj_mul_add(row[k], scaled, messages_[k].shift),
                        mul_add(norm(row[k]), weight, messages_[k].precision)};
      }
    }
    // A residual above its predicted size means that the variances are too small by as much.
    const V trust = min(samples_ / misfit, 1);
    for (std::size_t m = 0; m < channel_.antennas; ++m)
      scaled_residual_[m] = scaled_residual_[m] * trust;
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      Gaussian<C>& message = messages_[k];
      message = {mul_add(x_[k].mean, message.precision, message.shift) * trust,
                 message.precision * trust};
    }
  }

  UNMIX_HD void scalar_step(bool last) {
    symbols_.all_moments(messages_, 1, posteriors_);
    change_ = 0;
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      const Moments<C>& posterior = posteriors_[k];
      change_ = max(change_, norm(posterior.mean - x_[k].mean) /
                                 symbols_.template alphabet<C>(k).min_squared_distance);
      x_[k] = {damp(x_[k].mean, posterior.mean, last ? 0 : plan_.damping),
               damp(x_[k].variance, posterior.variance, plan_.damping)};
    }
  }

  /// At a fixed point y - Hx is no larger than the noise, whatever the variances claim.
  UNMIX_HD void require_convergence() {
    V misfit = 0;
    for (std::size_t m = 0; m < channel_.antennas; ++m) {
      misfit = norm_add(channel_.y[m] - predict(m).mean, misfit);
    }
    const double limit = samples_ + 4 * (std::sqrt(samples_) + 1);
    channel_.faults.require((change_ < 0.2) & (misfit < limit * channel_.noise_variance),
                            Status::kNotConverged);
  }

  const Plan& plan_;
  double samples_;
  double tail_;  ///< Real correlations have the same mean, but twice the variance and the tail
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  Moments<C>* x_;
  Moments<C>* posteriors_;
  Gaussian<C>* messages_;
  C* scaled_residual_;
  Triangle<C> gram_;
  MaskOf<V> independent_;
  V change_;
};

UNMIX_KERNEL_END
