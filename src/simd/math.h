// Elementary functions. Highway's fail silently out of range, so kernels use only these.
#pragma once

#include <array>
#include <numbers>

#include "simd/lane.h"
#ifndef UNMIX_PLAIN_LANE
#include <hwy/contrib/math/math-inl.h>
#endif

UNMIX_KERNEL_BEGIN

/// `exp` gives 0 below this, which leaves room for products before subnormal numbers begin.
template <class V>
inline constexpr double kLowestExponent = kIsSingle<V> ? -70 : -600;

#ifndef UNMIX_PLAIN_LANE
/// x 2^n, for the whole number in the low bits of `n`. The result must be a normal number.
template <class T>
HWY_INLINE Lane<T> times_power_of_two(Lane<T> x, Lane<T> n) {
  const typename Lane<T>::Tag tag;
  const hn::RebindToUnsigned<decltype(tag)> bits;
  const auto exponent = hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(hn::BitCast(bits, n.raw));
  return hn::BitCast(tag, hn::Add(hn::BitCast(bits, x.raw), exponent));
}
#endif

/// e^x for |x| up to -kLowestExponent, as 2^n e^r with |r| up to ln 2 / 2. Highway's takes twice
/// the instructions, to reach subnormal numbers.
template <class T>
HWY_INLINE Lane<T> exp_in_range(Lane<T> x) {
  using V = Lane<T>;
#ifdef UNMIX_PLAIN_LANE
  return hn::Exp(typename V::Tag{}, x.raw);
#else
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr double kRounder = 3ULL << (kFractionBits - 1);  // Adding it leaves n in the low bits
  constexpr double kLn2High = 0x1.62e4p-1;                  // Its product with n is exact
  constexpr double kLn2Low = 0x1.7f7d1cf79abcap-20;
  constexpr std::size_t kPairs = kIsSingle<V> ? 4 : 7;
  constexpr auto kSeries = [] {
    std::array<double, 2 * kPairs> terms{1};
    for (std::size_t n = 1; n < terms.size(); ++n) terms[n] = terms[n - 1] / static_cast<double>(n);
    return terms;
  }();
  const V rounded = mul_add(x, std::numbers::log2e, kRounder);
  const V n = rounded - kRounder;
  const V r = neg_mul_add(n, kLn2Low, neg_mul_add(n, kLn2High, x));
  const V square = r * r;
  V sum = mul_add(r, kSeries[2 * kPairs - 1], kSeries[2 * kPairs - 2]);
  UNMIX_FOR(pair, 1, kPairs) {
    const std::size_t even = 2 * (kPairs - 1 - pair);
    sum = mul_add(sum, square, mul_add(r, kSeries[even + 1], kSeries[even]));
  }
  return times_power_of_two(sum, rounded);
#endif
}

/// e^x, saturating at e^-kLowestExponent. A NaN gives a NaN or 0.
template <class T>
HWY_INLINE Lane<T> exp(Lane<T> x) {
  using V = Lane<T>;
  const V safe = clamp(x, kLowestExponent<V>, -kLowestExponent<V>);
  return select(x >= kLowestExponent<V>, exp_in_range(safe), 0);
}

/// ln x, with x held within the normal positive numbers.
template <class T>
HWY_INLINE Lane<T> log(Lane<T> x) {
  const Lane<T> safe = clamp(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  return hn::Log(typename Lane<T>::Tag{}, safe.raw);
}

/// e^x, but no less than e^lowest; nothing guards against a large x. A weight that is summed with
/// others needs only its error relative to 1 to be at the rounding, which takes two thirds of the
/// instructions.
template <class T>
HWY_INLINE Lane<T> weight_of(Lane<T> x, double lowest = kLowestExponent<Lane<T>>) {
  x = max(x, lowest);
#ifndef UNMIX_PLAIN_LANE
  using V = Lane<T>;
  if constexpr (kIsSingle<V>) {
    constexpr double kRounder = 0x1.8p23;
    // The minimax polynomial for 2^r with |r| up to 1/2, whose relative error is 9e-8.
    constexpr double kSeries[] = {0.00967151266, 0.0555073374, 0.240222421, 0.693146978, 1};
    const V rounded = mul_add(x, std::numbers::log2e, kRounder);
    const V r = mul_add(x, std::numbers::log2e, kRounder - rounded);
    V sum = 0.00132647269;
    UNMIX_FOR(n, 0, 5) sum = mul_add(sum, r, kSeries[n]);
    return times_power_of_two(sum, rounded);
  }
#endif
  return exp_in_range(x);
}

/// ln(a / b) for normal positive numbers, as n ln 2 + 2 atanh s, where s = (a - 2^n b) / (a + 2^n
/// b) is below 0.21. One division serves the ratio and the logarithm.
template <class T>
HWY_INLINE Lane<T> log_ratio(Lane<T> a, Lane<T> b) {
#ifndef UNMIX_PLAIN_LANE
  using V = Lane<T>;
  if constexpr (kIsSingle<V>) {
    const typename V::Tag tag;
    const hn::RebindToSigned<decltype(tag)> bits;
    const auto gap = hn::Sub(hn::BitCast(bits, a.raw), hn::BitCast(bits, b.raw));
    const auto n = hn::ShiftRight<23>(hn::Add(gap, hn::Set(bits, 1 << 22)));
    const V near = times_power_of_two(b, V(hn::BitCast(tag, n)));
    const V s = (a - near) / (a + near);
    const V square = s * s;
    V sum = 2.0 / 7;
    UNMIX_FOR(k, 0, 3) sum = mul_add(sum, square, 2.0 / static_cast<double>(5 - 2 * k));
    return mul_add(V(hn::ConvertTo(tag, n)), std::numbers::ln2, s * sum);
  }
#endif
  return log(a / b);
}

/// tanh x, to an absolute error near the rounding. In single precision it is a minimax rational
/// function, whose own error is 1.2e-8, at a third of the cost of `exp`.
template <class T>
HWY_INLINE Lane<T> tanh(Lane<T> x) {
  using V = Lane<T>;
  if constexpr (!kIsSingle<V>) return 2 / (exp(clamp(x * -2, -80, 80)) + 1) - 1;
  constexpr double kAbove[] = {1.42502698e-8, 2.12369634e-5, 0.0035331544, 0.134125086, 1};
  constexpr double kBelow[] = {8.13724765e-7, 0.000334744932, 0.0260194183, 0.467458324, 1};
  const V near = clamp(x, -8.5, 8.5);
  const V square = near * near;
  V above = kAbove[0];
  V below = kBelow[0];
  UNMIX_FOR(n, 1, 5) {
    above = mul_add(above, square, kAbove[n]);
    below = mul_add(below, square, kBelow[n]);
  }
  return near * above / below;
}

/// The largest power of two not above |x|. Scaling by it changes no other bit of a result.
template <class T>
HWY_INLINE Lane<T> power_of_two_below(Lane<T> x) {
  return hn::And(x.raw, Lane<T>(std::numeric_limits<T>::infinity()).raw);
}

UNMIX_KERNEL_END
