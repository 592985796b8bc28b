// The scalar step for evenly spaced, equally likely levels, such as an axis of square QAM.
#pragma once

#include "model/alphabet.h"
#include "model/message.h"
#include "simd/bundle.h"

UNMIX_KERNEL_BEGIN

/// The weights of the levels on one side of the nearest, which has weight 1. Each is the last times
/// a ratio that itself shrinks by a constant factor, so one exponential serves any number of them.
template <class T, class V>
struct PamWalk {
  /// Such weights become exactly 0, so a walk can end early without changing a bit.
  static constexpr double kNegligible = kIsSingle<Lane<T>> ? 1e-6 : 1e-18;
  static constexpr double kNegligibleNats = kIsSingle<Lane<T>> ? 14 : 42;
  /// Beyond the end of the grid a ratio may be far above 1. This keeps every product normal.
  static constexpr double kRange = kIsSingle<Lane<T>> ? 41 : 300;

  /// No weight is above 1, so the count of the levels left caps it at 0 once there are none.
  HWY_INLINE PamWalk(V log_ratio, V levels)
      : ratio(weight_of(min(log_ratio, double{kRange}), -kRange)),
        weight(min(ratio, levels)),
        levels(levels) {}

  template <bool kMayEnd>
  HWY_INLINE V advance(V decay, Lane<T> passed) {
    ratio = max(ratio * decay, double{kNegligible});
    weight = mul_add(weight, ratio, -kNegligible);
    if constexpr (kMayEnd) weight = min(weight, levels - passed);
    return weight = max(weight, 0);
  }

  V ratio;
  V weight;
  V levels;
};

/// Walks from the nearest level towards both ends of the grid, of which one is at most half of it
/// away and the other at least that.
template <class T, class V>
HWY_INLINE Moments<V> pam_moments(const PamGrid<T>& grid, const Gaussian<V>& message) {
  using Walk = PamWalk<T, V>;
  const auto steps = static_cast<T>(grid.steps);
  const V centre = message.shift / max(message.precision, std::numeric_limits<T>::min());
  const V below = round(clamp((centre - grid.lowest) * grid.inverse_spacing, 0, steps));
  const V nearest = mul_add(below, grid.spacing, grid.lowest);
  const V inward_step = select(below > steps / 2, -grid.spacing, grid.spacing);
  const V slope =
      neg_mul_add(message.precision, nearest, message.shift) * (inward_step + inward_step);
  const V curvature = message.precision * (grid.spacing * grid.spacing);
  Walk inward(slope - curvature, max(below, steps - below));
  Walk outward(-slope - curvature, min(below, steps - below));
  const V decay = max(inward.ratio * outward.ratio, Walk::kNegligible * Walk::kNegligible);

  V first = inward.weight - outward.weight;
  V second = inward.weight + outward.weight;
  V total = second + 1;
  Lane<T> distance = 1;
  const auto add = [&](V sum, V difference) HWY_ATTR UNMIX_INLINE {
    distance += 1;
    total += sum;
    first = mul_add(difference, distance, first);
    second = mul_add(sum, distance * distance, second);
  };
  // The weight at distance n is at most e^(-curvature n (n - 1)). Asking that, and not the weights,
  // lets the processor know the length of the walk before it has the exponentials.
  const auto reaches = [&](int n) HWY_ATTR UNMIX_INLINE {
    return any(double{Walk::kNegligibleNats} > curvature * (n * (n - 1)));
  };
  int next = 2;
  for (; 2 * next <= grid.steps && reaches(next); ++next) {
    const V in = inward.template advance<false>(decay, distance);
    const V out = outward.template advance<true>(decay, distance);
    add(in + out, in - out);
  }
  for (; next <= grid.steps && reaches(next); ++next) {
    const V in = inward.template advance<true>(decay, distance);
    add(in, in);
  }
  const V normaliser = 1 / total;
  const V offset = first * normaliser;
  return {mul_add(offset, inward_step, nearest),
          neg_mul_add(offset, offset, second * normaliser) * (grid.spacing * grid.spacing)};
}

UNMIX_KERNEL_END
