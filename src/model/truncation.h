// The moments of a Gaussian cut to an interval, however far out or narrow that is.
#pragma once

#include <cmath>
#include <numbers>
#include <utility>

#include "model/mills_series.h"
#include "simd/complex.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

/// Q(x) / phi(x), for x >= 0.
template <class V>
HWY_INLINE V mills_ratio(V x) {
  const auto& series = mills_series();
  const V t = (x - kMillsCentre) / (x + kMillsCentre);
  V later = 0;
  V sum = 0;
  for (std::size_t n = kIsSingle<V> ? 12 : series.size(); n-- > 1;) {
    later = std::exchange(sum, mul_add(t + t, sum, series[n] - later));
  }
  return mul_add(t, sum, series[0] - later) / (1 + x);
}

template <class V>
struct Truncated {
  V mean;
  V variance;
  V mode;
  V log_mass;  ///< ln of the integral over the interval of the density divided by that at the mode
};

template <class V>
HWY_NOINLINE Truncated<V> truncate(V mean, V variance, V lower, V upper) {
  constexpr double kEndless = 1e9;
  // Past these the general formulas cancel, and the limits below are the more exact.
  constexpr double kFar = kIsSingle<V> ? 15 : 500;
  constexpr double kNarrow = kIsSingle<V> ? 0.1 : 1e-3;
  const V deviation = sqrt(max(variance, 1e-30));
  const V from = clamp((lower - mean) / deviation, -kEndless, kEndless);
  const V to = clamp((upper - mean) / deviation, -kEndless, kEndless);
  const V width = min((upper - lower) / deviation, kEndless);
  const auto mirrored = from + to < 0;
  const V a = select(mirrored, -to, from);
  const V b = select(mirrored, -from, to);
  const V mode = max(a, 0);

  const V density_a = select(a > 0, 1, exp(a * a * -0.5));
  const V density_b = exp(select(a > 0, width * (a + b), b * b) * -0.5);
  const V tail_a = density_a * mills_ratio(abs(a));
  V mass =
      select(a > 0, tail_a, std::sqrt(2 * std::numbers::pi) - tail_a) - density_b * mills_ratio(b);
  const V centre = (density_a - density_b) / mass;
  V excess = centre - mode;
  V spread = 1 + (a * density_a - b * density_b) / mass - centre * centre;

  const auto far = a > kFar;
  const V decay = 1 / max(a, 1);
  excess = select(
      far, max(decay * (1 - 2 * decay * decay) - density_b * width / (1 - density_b), 0), excess);
  spread = select(far, decay * decay * (1 - 6 * decay * decay), spread);

  const auto narrow = width * (1 + mode) < kNarrow;
  const V uniform_spread = width * width * (1.0 / 12);
  excess = select(narrow, min(a, 0) + width * 0.5 - (a + b) * 0.5 * uniform_spread, excess);
  spread = select(narrow, uniform_spread, clamp(spread, 0, min(uniform_spread, 1)));
  mass = select(narrow, width * (density_a + density_b) * 0.5, mass);

  const V anchor = clamp(mean, lower, upper);
  return {mul_add(select(mirrored, -excess, excess), deviation, anchor), spread * variance, anchor,
          log(mass * deviation)};
}

UNMIX_KERNEL_END
