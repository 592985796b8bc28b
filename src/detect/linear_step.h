// The linear step of EP: the posterior of x under a Gaussian site for each unknown.
#pragma once

#include "detect/channel.h"
#include "detect/site_posterior.h"
#include "detect/symbols.h"

UNMIX_KERNEL_BEGIN

/// A Gaussian stand-in for one unknown's prior.
template <class E>
struct Site {
  E mean;
  RealOf<E> precision;
};

/// `E` is complex for the complex model, and real for the real one, whose unknowns are axes.
/// `kSize` is the number of unknowns, or 0 if that is known only at run time.
template <class E, std::size_t kSize = 0>
class LinearStep {
  using V = RealOf<E>;
  using C = Complex<V>;

 public:
  UNMIX_HD LinearStep(Channel<V>& channel, const Symbols<V>& symbols, Scratch& scratch)
      : channel_(channel),
        symbols_(symbols),
        complex_gram_(channel.streams, scratch),
        gram_(model_gram(scratch)),
        complex_matched_(scratch.take<C>(channel.streams)),
        matched_(scratch.take<E>(gram_.padded_size())),
        anchor_(scratch.take<E>(gram_.padded_size())),
        step_(scratch.take<E>(gram_.padded_size())) {
    for (std::size_t i = size(); i < gram_.padded_size(); ++i) matched_[i] = anchor_[i] = zero<E>();
  }

  UNMIX_HD std::size_t size() const { return gram_.size(); }
  HWY_INLINE V column_energy(std::size_t i) const { return real(gram_.at(i, i)); }

  /// Forms H'H, unless the channel is the last block's, and H'y.
  UNMIX_HD void prepare() {
    if (channel_.new_h) {
      gram(channel_.h, channel_.antennas, complex_gram_);
      if constexpr (!kIsComplex<E>) split_gram_into_axes();
    }
    matched_filter(channel_.h, channel_.y, channel_.antennas, channel_.streams, complex_matched_);
    for (std::size_t i = 0; i < size(); ++i) {
      if constexpr (kIsComplex<E>) {
        matched_[i] = complex_matched_[i];
      } else {
        matched_[i] = component(complex_matched_[symbols_.axis(i).stream], symbols_.axis(i).part);
      }
    }
  }

  UNMIX_HD void factorise(const Site<E>* sites, SitePosterior<E, kSize>& posterior) const {
    posterior.compute(gram_, channel_.noise_variance,
                      [&](std::size_t i) HWY_ATTR UNMIX_INLINE { return sites[i].precision; });
  }

  /// The posterior of each unknown, divided by its own site.
  UNMIX_HD void cavities(const Site<E>* sites, const SitePosterior<E, kSize>& posterior,
                         Gaussian<E>* cavity) const {
    // Solving for the step from the site means, not for the mean itself, avoids subtracting a
    // confident site from a posterior that it dominates.
    V distance = 0;
    for (std::size_t i = 0; i < size(); ++i) {
      anchor_[i] = sites[i].mean;
      distance = norm_add(anchor_[i], distance);
    }
    for (std::size_t i = 0; i < gram_.padded_size(); ++i) step_[i] = matched_[i];
    if (any(!equal(distance, 0))) subtract_product(gram_, anchor_, step_);
    posterior.solve(step_);
    for (std::size_t i = 0; i < size(); ++i) {
      const auto [shift, precision] = posterior.cavity(i, step_[i]);
      cavity[i] = {mul_add(anchor_[i], precision, shift), precision};
    }
  }

  /// After `cavities`.
  UNMIX_HD void posterior_mean(E* mean) const {
    for (std::size_t i = 0; i < size(); ++i) mean[i] = anchor_[i] + step_[i];
  }

  /// |y - Hx|^2 over the noise variance. Going through H'H would cancel at high SNR.
  UNMIX_HD V misfit(const Moments<E>* unknowns) const {
    C* const x = complex_matched_;
    for (std::size_t i = 0; i < size(); ++i) {
      if constexpr (kIsComplex<E>) {
        x[i] = unknowns[i].mean;
      } else if (const Axis axis = symbols_.axis(i); axis.part == 0) {
        x[axis.stream] = C(unknowns[i].mean);
      } else {
        x[axis.stream].im = unknowns[i].mean;
      }
    }
    V sum = 0;
    for (std::size_t m = 0; m < channel_.antennas; ++m) {
      const C* row = channel_.h + m * channel_.streams;
      C residual = channel_.y[m];
      for (std::size_t k = 0; k < channel_.streams; ++k)
        residual = neg_mul_add(row[k], x[k], residual);
      sum = norm_add(residual, sum);
    }
    return sum / channel_.noise_variance;
  }

 private:
  UNMIX_HD Triangle<E, kSize> model_gram(Scratch& scratch) const {
    if constexpr (kIsComplex<E>) {
      return complex_gram_;
    } else {
      Triangle<E, kSize> result(symbols_.template unknowns<E>(), scratch);
      result.clear_padding();
      return result;
    }
  }

  UNMIX_HD void split_gram_into_axes() {
    for (std::size_t i = 0; i < size(); ++i) {
      const Axis row = symbols_.axis(i);
      for (std::size_t j = 0; j <= i; ++j) {
        const Axis column = symbols_.axis(j);
        const C& entry = complex_gram_.at(row.stream, column.stream);
        gram_.at(i, j) = row.part == column.part ? entry.re : row.part == 1 ? entry.im : -entry.im;
      }
    }
  }

  Channel<V>& channel_;
  const Symbols<V>& symbols_;
  Triangle<C> complex_gram_;
  Triangle<E, kSize> gram_;
  C* complex_matched_;
  E* matched_;
  E* anchor_;
  E* step_;
};

UNMIX_KERNEL_END
