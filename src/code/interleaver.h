// The bit interleaver of TS 38.212 clause 5.4.2.2: each transmission is written into
// `bits_per_symbol` rows, and read out a column at a time.
#pragma once

#include "code/plan.h"
#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

/// Calls `move(index before interleaving, index after)` for each bit. With the rows as a constant,
/// the compiler turns the moves into shuffles.
template <class Move>
HWY_INLINE void for_each_interleaved(const code::Plan& plan, const Move& move) {
  const std::size_t n = plan.n;
  const std::size_t length = plan.length;
  const auto walk = [&](auto rows) HWY_ATTR UNMIX_INLINE {
    const std::size_t symbols = n / rows;
    for (std::size_t first = 0; first < length; first += n) {
#ifndef __clang__  // GCC cannot tell that the rows do not overlap
#pragma GCC ivdep
#endif
      for (std::size_t j = 0; j < symbols; ++j) {
        for (std::size_t i = 0; i < rows; ++i) move(first + i * symbols + j, first + j * rows + i);
      }
    }
  };
  switch (plan.bits_per_symbol) {
    case 2:
      return walk(std::integral_constant<std::size_t, 2>{});
    case 4:
      return walk(std::integral_constant<std::size_t, 4>{});
    case 6:
      return walk(std::integral_constant<std::size_t, 6>{});
    case 8:
      return walk(std::integral_constant<std::size_t, 8>{});
    default:
      return walk(plan.bits_per_symbol);
  }
}

template <class T>
HWY_NOINLINE void interleave(const code::Plan& plan, const T* HWY_RESTRICT in,
                             T* HWY_RESTRICT out) {
  for_each_interleaved(plan, [=](std::size_t before, std::size_t after)
                                 HWY_ATTR UNMIX_INLINE { out[after] = in[before]; });
}

template <class T>
HWY_NOINLINE void deinterleave(const code::Plan& plan, const T* HWY_RESTRICT in,
                               T* HWY_RESTRICT out) {
  for_each_interleaved(plan, [=](std::size_t before, std::size_t after)
                                 HWY_ATTR UNMIX_INLINE { out[before] = in[after]; });
}

UNMIX_KERNEL_END
