// A constellation as a prior: each of its points is equally likely.
#pragma once

#include "core/scratch.h"
#include "model/alphabet_posterior.h"
#include "model/prior/elementwise.h"

UNMIX_KERNEL_BEGIN

template <class T>
class DiscretePrior final : public PriorModel<T> {
  using V = Lane<T>;

 public:
  DiscretePrior(const Constellation& constellation, const Layout& layout)
      : PriorModel<T>(layout), values_(Modulation<T>(constellation).plane) {
    this->unit = Modulation<double>(constellation).gain;
  }

  bool is_distribution() const override { return true; }

  void denoise(std::span<Denoising<T>> signals) const override {
    Scratch scratch;
    AlphabetPosterior<Complex<V>> posterior(values_, nullptr,
                                            scratch.take<V>(values_.points.size()));
    const Mask<T> imaginary = imaginary_lanes<T>();
    for (Denoising<T>& signal : signals) {
      MomentWriter<T> writer(this->layout);
      for (const auto at : sweep<T, V>(this->layout.size())) {
        const V precision = 0.5 / noise_at(at, signal.noisy);
        const V own = at(signal.noisy.r) * precision;
        if (this->layout.parts == 1) {
          const auto result = posterior.moments_given({own, precision});
          writer.put(at, signal.estimate, result.mean.re, result.variance);
        } else {
          const V other = swap_parts(own);
          const auto result = posterior.moments_given(
              {{select(imaginary, other, own), select(imaginary, own, other)}, precision});
          writer.put(at, signal.estimate, select(imaginary, result.mean.im, result.mean.re),
                     result.variance * 0.5);
        }
      }
      signal.mean_variance = writer.mean_variance();
    }
  }

  void draw(RandomStream& random, T* x) const override {
    for (std::size_t i = 0; i < this->layout.size(); i += this->layout.parts) {
      const auto& point = values_.points[random.below(values_.points.size())];
      random.bits();  // A training checkpoint resumes only on the same stream of draws
      x[i] = point.re;
      if (this->layout.parts == 2) x[i + 1] = point.im;
    }
  }

 private:
  Alphabet<T> values_;
};

UNMIX_KERNEL_END
