// What the linear and the scalar step tell each other.
#pragma once

#include "simd/complex.h"

UNMIX_KERNEL_BEGIN

/// The message exp(2 Re(conj(shift) x) - precision |x|^2): a complex Gaussian of mean
/// shift / precision and variance 1 / precision, or a real one of half that variance.
/// In this form "nothing known" is plain zeros.
template <class E>
struct Gaussian {
  E shift;
  RealOf<E> precision;
};

template <class E>
HWY_INLINE Gaussian<E> widened(const Gaussian<E>& message, RealOf<E> share_of_precision) {
  return {message.shift * share_of_precision, message.precision * share_of_precision};
}

template <class E>
struct Moments {
  E mean;
  RealOf<E> variance;
};

UNMIX_KERNEL_END
