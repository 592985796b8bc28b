// Elementary functions. Highway's fail silently out of range, so kernels use only these.
#pragma once

#include "simd/lane.h"
// After highway.h, which it needs.
#include <hwy/contrib/math/math-inl.h>

UNMIX_KERNEL_BEGIN

/// `exp` gives 0 below this, which leaves room for products before subnormal numbers begin.
template <class V>
inline constexpr double kLowestExponent = kIsSingle<V> ? -70 : -600;

/// e^x, saturating at e^-kLowestExponent. A NaN gives a NaN or 0.
template <class T>
HWY_INLINE Lane<T> exp(Lane<T> x) {
  using V = Lane<T>;
  const V safe = clamp(x, kLowestExponent<V>, -kLowestExponent<V>);
  return select(x >= kLowestExponent<V>, hn::Exp(typename V::Tag{}, safe.raw), 0);
}

/// ln x, with x held within the normal positive numbers.
template <class T>
HWY_INLINE Lane<T> log(Lane<T> x) {
  const Lane<T> safe = clamp(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  return hn::Log(typename Lane<T>::Tag{}, safe.raw);
}

/// The largest power of two not above |x|. Scaling by it changes no other bit of a result.
template <class T>
HWY_INLINE Lane<T> power_of_two_below(Lane<T> x) {
  return hn::And(x.raw, Lane<T>(std::numeric_limits<T>::infinity()).raw);
}

UNMIX_KERNEL_END
