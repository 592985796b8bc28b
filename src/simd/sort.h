// Sorts each lane by itself, with Batcher's networks. A comparison that goes through memory costs
// two stores, so the networks are walked in groups of eight values that stay in registers for three
// stages.
#pragma once

#include <algorithm>

#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

inline constexpr std::size_t kSortGroup = 8;

template <class V>
HWY_INLINE void put_in_order(V& low, V& high) {
  const V least = min(low, high);
  high = max(low, high);
  low = least;
}

/// Compares values `kGap` apart, then half as far, and so on. That sorts bitonic runs of 2 kGap.
template <std::size_t kGap, class V, std::size_t kCount>
HWY_INLINE void halve(V (&values)[kCount]) {
  UNMIX_FOR(i, 0, kCount) {
    if ((i & kGap) == 0) put_in_order(values[i], values[i | kGap]);
  }
  if constexpr (kGap > 1) halve<kGap / 2>(values);
}

/// The first three stages of merging sorted runs of `kRun`, or all of them for runs up to four.
template <std::size_t kRun, class V>
HWY_INLINE void merge_in_registers(V (&values)[kSortGroup]) {
  UNMIX_FOR(i, 0, kSortGroup) {
    if ((i & kRun) == 0) put_in_order(values[i], values[i ^ (2 * kRun - 1)]);
  }
  if constexpr (kRun > 1) halve<kRun / 2>(values);
}

/// Sorts each bitonic run of `run` among the first `count` values.
template <std::size_t kRadix = kSortGroup, class V>
HWY_INLINE void sort_bitonic_runs(V* values, std::size_t count, std::size_t run) {
  for (; run >= kRadix; run /= kRadix) {
    const std::size_t stride = run / kRadix;
    for (V* first = values; first < values + count; first += run) {
      for (V* at = first; at != first + stride; ++at) {
        V group[kRadix];
        UNMIX_FOR(i, 0, kRadix) group[i] = at[i * stride];
        halve<kRadix / 2>(group);
        UNMIX_FOR(i, 0, kRadix) at[i * stride] = group[i];
      }
    }
  }
  if constexpr (kRadix > 2) sort_bitonic_runs<kRadix / 2>(values, count, run);
}

/// Brings the `kept` smallest values to the front, in order. `size` is a power of two, at least
/// `kSortGroup`.
template <class V>
HWY_NOINLINE void sort_smallest(V* values, std::size_t size, std::size_t kept) {
  for (V* first = values; first != values + size; first += kSortGroup) {
    V group[kSortGroup];
    UNMIX_FOR(i, 0, kSortGroup) group[i] = first[i];
    merge_in_registers<1>(group);
    merge_in_registers<2>(group);
    merge_in_registers<4>(group);
    UNMIX_FOR(i, 0, kSortGroup) first[i] = group[i];
  }
  for (std::size_t run = kSortGroup; run < size; run *= 2) {
    const std::size_t quarter = run / 4;
    for (V* first = values; first != values + size; first += 2 * run) {
      for (V *low = first, *high = first + run + quarter - 1; low != first + quarter;
           ++low, --high) {
        V group[kSortGroup];
        UNMIX_FOR(i, 0, kSortGroup) group[i] = (i < 4 ? low : high)[i % 4 * quarter];
        merge_in_registers<4>(group);
        UNMIX_FOR(i, 0, kSortGroup) (i < 4 ? low : high)[i % 4 * quarter] = group[i];
      }
    }
    sort_bitonic_runs(values, 2 * run == size ? kept : size, quarter);
  }
}

UNMIX_KERNEL_END
