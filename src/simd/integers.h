// What lanes of integers need beyond the arithmetic of any lane.
#pragma once

#include <algorithm>

#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

template <class T>
HWY_INLINE Lane<T> operator^(Lane<T> a, Lane<T> b) {
  return hn::Xor(a.raw, b.raw);
}

template <class T>
HWY_INLINE auto as_unsigned(Lane<T> a) {
  return hn::BitCast(hn::RebindToUnsigned<typename Lane<T>::Tag>{}, a.raw);
}

/// max(a - b, 0), for a, b >= 0.
template <class T>
HWY_INLINE Lane<T> excess(Lane<T> a, Lane<T> b) {
  return hn::BitCast(typename Lane<T>::Tag{}, hn::SaturatedSub(as_unsigned(a), as_unsigned(b)));
}

/// (a + b) / 2 rounded up, for a, b >= 0.
template <class T>
HWY_INLINE Lane<T> average(Lane<T> a, Lane<T> b) {
  return hn::BitCast(typename Lane<T>::Tag{}, hn::AverageRound(as_unsigned(a), as_unsigned(b)));
}

template <class T>
HWY_INLINE Lane<T> negate_where(Mask<T> condition, Lane<T> a) {
#if HWY_TARGET <= HWY_AVX3
  return select(condition, -a, a);
#else
  const Lane<T> ones = hn::VecFromMask(typename Lane<T>::Tag{}, condition.raw);
  return (a ^ ones) - ones;
#endif
}

/// The first `count` lanes, or all.
template <class T>
HWY_INLINE Mask<T> first_lanes(std::size_t count) {
  return {hn::FirstN(typename Lane<T>::Tag{}, std::min(count, kLanes<T>))};
}

UNMIX_KERNEL_END
