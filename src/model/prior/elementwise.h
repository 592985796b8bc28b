// What the scalar steps that treat each element by itself share.
#pragma once

#include "model/prior/prior_model.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class T>
HWY_INLINE Mask<T> imaginary_lanes() {
  return {hn::MaskFromVec(hn::OddEven(
      hn::VecFromMask(typename Lane<T>::Tag{}, equal(Lane<T>(0), 0).raw), Lane<T>(0).raw))};
}

template <class T, class V>
HWY_INLINE V noise_at(const Stretch<T, V>& at, const Noisy<T>& noisy) {
  return noisy.variances != nullptr ? at(noisy.variances) : V(noisy.variance);
}

/// Stores posterior moments, and sums the variances.
template <class T>
class MomentWriter {
 public:
  explicit MomentWriter(const Layout& layout) : layout_(layout) {}

  template <class V>
  HWY_INLINE void put(const Stretch<T, V>& at, const Estimate<T>& estimate, const V& mean,
                      V variance) {
    if (layout_.parts == 2) variance = sum_of_parts(variance, 2) * 0.5;
    at.put(estimate.mean, mean);
    at.put(estimate.variance, variance);
    variance = at.only(variance);
    UNMIX_FOR(i, 0, kElements<V> / Lane<T>::kWidth) sum_ += part_of(variance, i);
  }

  HWY_INLINE double mean_variance() const {
    return total(sum_) / static_cast<double>(layout_.size());
  }

 private:
  const Layout layout_;
  Lane<T> sum_ = 0;
};

UNMIX_KERNEL_END
