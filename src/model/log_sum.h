#pragma once

#include "simd/math.h"

UNMIX_KERNEL_BEGIN

/// A sum of exponentials, held as peak + ln(sum) so that it neither overflows nor underflows.
template <class V>
struct LogSum {
  V peak;
  V sum;
};

template <class V>
HWY_INLINE LogSum<V> shifted(const LogSum<V>& value, V logarithm) {
  return {value.peak + logarithm, value.sum};
}

/// The sum of both, or with `exact` off the larger term alone, which is the max-log rule.
template <class V>
HWY_INLINE LogSum<V> log_add(const LogSum<V>& a, const LogSum<V>& b, bool exact) {
  if (!exact) return {max(a.peak, b.peak), 1};
  const auto b_leads = b.peak > a.peak;
  const V ratio = exp(-abs(a.peak - b.peak));
  return {max(a.peak, b.peak),
          mul_add(select(b_leads, a.sum, b.sum), ratio, select(b_leads, b.sum, a.sum))};
}

UNMIX_KERNEL_END
