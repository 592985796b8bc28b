// The scalar step for evenly spaced, equally likely levels, such as an axis of square QAM.
#pragma once

#include "model/alphabet.h"
#include "model/message.h"
#include "simd/bundle.h"

UNMIX_KERNEL_BEGIN

/// Walks outwards from the nearest level. Each weight is the last times a ratio that itself
/// shrinks by a constant factor, so two exponentials serve any number of levels.
template <class T, class V>
HWY_INLINE Moments<V> pam_moments(const PamGrid<T>& grid, const Gaussian<V>& message) {
  static constexpr double kNegligible = kIsSingle<Lane<T>> ? 1e-8 : 1e-18;
  const auto steps = static_cast<T>(grid.steps);
  const V centre = message.shift / max(message.precision, std::numeric_limits<T>::min());
  const V below = round(clamp((centre - grid.lowest) * grid.inverse_spacing, 0, steps));
  const V above = steps - below;
  const V nearest = mul_add(below, grid.spacing, grid.lowest);
  const V slope = neg_mul_add(message.precision, nearest, message.shift) * (2 * grid.spacing);
  const V curvature = message.precision * (grid.spacing * grid.spacing);
  // Dropping negligible weights keeps subnormal numbers away, and ends the walk early.
  const auto keep = [](V weight)
                        HWY_ATTR UNMIX_INLINE { return select(weight > kNegligible, weight, 0); };
  V up_ratio = exp(slope - curvature);
  V down_ratio = exp(-slope - curvature);
  V up = select(above > 0, up_ratio, 0);
  V down = select(below > 0, down_ratio, 0);
  V first = up - down;
  V second = up + down;
  V total = second + 1;

  up_ratio = keep(up_ratio);
  down_ratio = keep(down_ratio);
  const V decay = keep(up_ratio * down_ratio);
  up = keep(up);
  down = keep(down);
  Lane<T> step = 1;
  for (int distance = 2; distance <= grid.steps; ++distance) {
    step += 1;
    up_ratio *= decay;
    down_ratio *= decay;
    up = select(above >= step, keep(up * up_ratio), 0);
    down = select(below >= step, keep(down * down_ratio), 0);
    total += up + down;
    first = mul_add(up - down, step, first);
    second = mul_add(up + down, step * step, second);
    if (distance >= 4 && !any(up + down > 0)) break;
    up_ratio = keep(up_ratio);
    down_ratio = keep(down_ratio);
  }
  const V normaliser = 1 / total;
  const V offset = first * normaliser;
  return {mul_add(offset, grid.spacing, nearest),
          neg_mul_add(offset, offset, second * normaliser) * (grid.spacing * grid.spacing)};
}

UNMIX_KERNEL_END
