// Between the caller's LLRs and the decoder's counts. The compiler vectorises these loops.
#pragma once

#include <cmath>
#include <limits>

#include "code/fixed_point.h"
#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

/// The nearest whole number, held to +-`most`.
HWY_INLINE int rounded_within(float value, float most) {
  const float size = std::abs(value) < most ? std::abs(value) : most;
  return static_cast<int>(std::copysign(size + 0.5F, value));
}

/// `scale` is the counts in a unit of the caller's. Returns false if there is a NaN.
template <Llr T>
HWY_NOINLINE bool to_counts(const T* HWY_RESTRICT llr, std::size_t size, float scale,
                            code::Count* HWY_RESTRICT counts) {
  int nans = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const auto value = static_cast<float>(llr[i]);
    nans += static_cast<int>(std::isnan(value));
    const float most = std::isinf(llr[i]) ? float{code::kKnown} : float{code::kMostReceived};
    counts[i] = static_cast<code::Count>(rounded_within(value * scale, most));
  }
  return nans == 0;
}

template <Llr T>
HWY_NOINLINE void from_counts(const code::Count* HWY_RESTRICT counts, std::size_t size, float scale,
                              T* HWY_RESTRICT llr) {
  const float unit = 1 / scale;
  for (std::size_t i = 0; i < size; ++i) {
    const float value = static_cast<float>(counts[i]) * unit;
    if constexpr (Precision<T>) {
      llr[i] = value;
    } else {
      llr[i] = static_cast<T>(rounded_within(value, std::numeric_limits<T>::max()));
    }
  }
}

HWY_NOINLINE inline void to_bits(const code::Count* HWY_RESTRICT counts, std::size_t size,
                                 std::uint8_t* HWY_RESTRICT bits) {
  for (std::size_t i = 0; i < size; ++i) bits[i] = counts[i] < 0 ? 1 : 0;
}

HWY_NOINLINE inline void subtract(const code::Count* a, const code::Count* b, std::size_t size,
                                  code::Count* HWY_RESTRICT difference) {
  for (std::size_t i = 0; i < size; ++i) difference[i] = static_cast<code::Count>(a[i] - b[i]);
}

/// Adds another look at some bits. A known bit stays known, unless it is contradicted.
HWY_NOINLINE inline void combine(const code::Count* HWY_RESTRICT more, std::size_t size,
                                 code::Count* HWY_RESTRICT sums) {
  for (std::size_t i = 0; i < size; ++i) {
    // Halves, since two known bits would overflow.
    const auto half = static_cast<code::Count>((sums[i] >> 1) + (more[i] >> 1));
    const auto sum = static_cast<code::Count>(sums[i] + more[i]);
    const auto held = std::clamp<code::Count>(sum, -code::kMostReceived, code::kMostReceived);
    sums[i] = half > code::kMostReceived    ? code::Count{code::kKnown}
              : half < -code::kMostReceived ? code::Count{-code::kKnown}
                                            : held;
  }
}

UNMIX_KERNEL_END
