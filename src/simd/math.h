// Elementary functions. Highway's fail silently out of range, so kernels use only these.
#pragma once

#include <array>

#include "simd/lane.h"
#ifndef UNMIX_PLAIN_LANE
#include <hwy/contrib/math/math-inl.h>
#endif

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

/// tanh x, to an absolute error near the rounding. In single precision it is a convergent of
/// Lambert's continued fraction x / (1 + x^2 / (3 + x^2 / (5 + ...))), at half the cost of `exp`.
template <class T>
HWY_INLINE Lane<T> tanh(Lane<T> x) {
  using V = Lane<T>;
  if constexpr (!kIsSingle<V>) return 2 / (exp(clamp(x * -2, -80, 80)) + 1) - 1;
  constexpr std::size_t kTerms = 7;
  constexpr auto kFraction = [] {
    std::array<std::array<double, kTerms>, 2> now{{{1}, {1}}}, before{{{0}, {1}}};
    for (double odd = 3; odd < 4 * kTerms - 2; odd += 2) {
      auto next = now;
      for (std::size_t side = 0; side < 2; ++side) {
        for (std::size_t n = 0; n < kTerms; ++n)
          next[side][n] = odd * now[side][n] + (n > 0 ? before[side][n - 1] : 0);
      }
      before = now;
      now = next;
    }
    return now;
  }();
  const V near = clamp(x, -8, 8);
  const V square = near * near;
  V above = kFraction[0].back();
  V below = kFraction[1].back();
  UNMIX_FOR(n, 1, kTerms) {
    above = mul_add(above, square, kFraction[0][kTerms - 1 - n]);
    below = mul_add(below, square, kFraction[1][kTerms - 1 - n]);
  }
  return near * above / below;
}

/// The largest power of two not above |x|. Scaling by it changes no other bit of a result.
template <class T>
HWY_INLINE Lane<T> power_of_two_below(Lane<T> x) {
  return hn::And(x.raw, Lane<T>(std::numeric_limits<T>::infinity()).raw);
}

UNMIX_KERNEL_END
