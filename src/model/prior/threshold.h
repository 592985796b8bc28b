// The soft threshold of the original AMP, in place of a prior.
#pragma once

#include "model/prior/elementwise.h"
#include "model/soft_threshold.h"

UNMIX_KERNEL_BEGIN

template <class T>
class ThresholdPrior final : public PriorModel<T> {
  using V = Lane<T>;

 public:
  ThresholdPrior(const SoftThreshold& threshold, const Layout& layout)
      : PriorModel<T>(layout), alpha_(threshold.alpha) {
    if (!(alpha_ > 0)) refuse("alpha is ", alpha_, "; it must be positive");
  }

  bool is_scale_free() const override { return true; }

  void denoise(std::span<Denoising<T>> signals) const override {
    const std::size_t parts = this->layout.parts;
    for (Denoising<T>& signal : signals) {
      MomentWriter<T> writer(this->layout);
      for (const auto at : sweep<T, V>(this->layout.size())) {
        const V variance = noise_at(at, signal.noisy);
        const Shrunk<V> shrunk(at(signal.noisy.r), sqrt(variance * parts) * alpha_, parts);
        writer.put(at, signal.estimate, shrunk.value, shrunk.slope * variance);
        if (signal.estimate.active != nullptr)
          at.put(signal.estimate.active, select(shrunk.size > 0, 1, 0));
      }
      signal.mean_variance = writer.mean_variance();
    }
  }

 private:
  double alpha_;
};

UNMIX_KERNEL_END
