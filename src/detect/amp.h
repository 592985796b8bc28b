// Complex approximate message passing, with a variance for every element.
#pragma once

#include "detect/channel.h"
#include "detect/decisions.h"
extern "C" double unmix_tune[32];

UNMIX_KERNEL_BEGIN

template <class V>
class ApproximateMessagePassing {
  using C = Complex<V>;

 public:
  ApproximateMessagePassing(const Job& job, Channel<V>& channel, const Symbols<V>& symbols,
                            Scratch& scratch)
      : plan_(job.plan),
        channel_(channel),
        symbols_(symbols),
        x_(scratch.take<Moments<C>>(job.streams)),
        messages_(scratch.take<Gaussian<C>>(job.streams)),
        scaled_residual_(scratch.take<C>(job.antennas)) {}

  void solve(Decisions<V>& decisions) {
    for (std::size_t k = 0; k < channel_.streams; ++k)
      x_[k] = symbols_.template prior_moments<C>(k);
    for (std::size_t m = 0; m < channel_.antennas; ++m) scaled_residual_[m] = zero<C>();
    for (int iteration = 0; iteration < plan_.iterations; ++iteration) {
      linear_step();
      scalar_step();
    }
    require_convergence();
    for (std::size_t k = 0; k < channel_.streams; ++k) decisions.decide(k, messages_[k]);
  }

 private:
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
  void linear_step() {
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
    const V trust = min(channel_.antennas * unmix_tune[10] / misfit, 1);
    for (std::size_t m = 0; m < channel_.antennas; ++m)
      scaled_residual_[m] = scaled_residual_[m] * trust;
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      Gaussian<C>& message = messages_[k];
      message = {mul_add(x_[k].mean, message.precision, message.shift) * trust,
                 message.precision * trust};
    }
    trust_ = trust;
  }

  void scalar_step() {
    change_ = 0;
    for (std::size_t k = 0; k < channel_.streams; ++k) {
      const Moments<C> posterior = symbols_.moments(k, messages_[k]);
      change_ = max(change_, norm(posterior.mean - x_[k].mean) /
                                 symbols_.template alphabet<C>(k).min_squared_distance);
      x_[k] = {damp(x_[k].mean, posterior.mean, plan_.damping),
               damp(x_[k].variance, posterior.variance, plan_.damping)};
    }
  }

  void require_convergence() {
    channel_.faults.require((change_ < unmix_tune[11]) & (trust_ > unmix_tune[12]),
                            Status::kNotConverged);
  }

  const Plan& plan_;
  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  Moments<C>* x_;
  Gaussian<C>* messages_;
  C* scaled_residual_;
  V trust_;
  V change_;
};

UNMIX_KERNEL_END
