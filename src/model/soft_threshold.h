#pragma once

#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

/// soft(r, t) = r max(1 - t / |r|, 0), for real or interleaved complex r.
template <class V>
struct Shrunk {
  HWY_INLINE Shrunk(const V& r, const V& threshold, std::size_t parts) {
    if (parts == 1) {
      value = r - clamp(r, -threshold, threshold);
      size = abs(value);
      slope = select(size > 0, 1, 0);
      return;
    }
    const V modulus = max(sqrt(sum_of_parts(r * r, 2)), 1e-30);
    size = max(modulus - threshold, 0);
    const V kept = size / modulus;
    value = r * kept;
    slope = select(size > 0, mul_add(kept, 0.5, 0.5), 0);
  }

  V value;
  V size;   ///< The modulus of the value
  V slope;  ///< d value / dr, averaged over the parts
};

UNMIX_KERNEL_END
