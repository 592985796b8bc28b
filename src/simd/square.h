// Loads and stores a run of adjacent scalars a lane, by transposing squares of registers.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

/// Where each lane's problem starts.
template <class V>
using LaneOffsets = std::array<std::ptrdiff_t, V::kWidth>;

#ifdef UNMIX_PLAIN_LANE  // One lane has nothing to transpose

template <class V>
inline constexpr std::size_t kShortestSquare = SIZE_MAX;
HWY_INLINE void load_adjacent(const auto&...) {}
HWY_INLINE void store_adjacent(const auto&...) {}

#else

/// Transposes a square of registers by log2(width) rounds of separating even from odd entries.
template <class V>
HWY_INLINE void transpose(V (&square)[V::kWidth]) {
  constexpr std::size_t kHalf = V::kWidth / 2;
  constexpr std::size_t kRounds = std::bit_width(kHalf);
  const typename V::Tag tag;
  UNMIX_UNROLL
  for (std::size_t round = 0; round < kRounds; ++round) {
    V next[V::kWidth];
    UNMIX_UNROLL
    for (std::size_t i = 0; i < kHalf; ++i) {
      next[i] = hn::ConcatEven(tag, square[2 * i + 1].raw, square[2 * i].raw);
      next[i + kHalf] = hn::ConcatOdd(tag, square[2 * i + 1].raw, square[2 * i].raw);
    }
    UNMIX_UNROLL
    for (std::size_t i = 0; i < V::kWidth; ++i) square[i] = next[i];
  }
}

/// Rows shorter than a register go through a masked square where masks cannot fault, unless they
/// are so short that moving their scalars singly is quicker.
template <class V>
inline constexpr std::size_t kShortestSquare = HWY_MEM_OPS_MIGHT_FAULT ? V::kWidth : 2;

/// Loads `count` adjacent scalars a lane. The last square overlaps the one before instead of
/// reading past the end.
template <class V>
void load_adjacent(const std::byte* data, const LaneOffsets<V>& offsets, std::size_t count,
                   V* out) {
  using T = typename V::Scalar;
  const typename V::Tag tag;
  const std::size_t used = std::min(count, V::kWidth);
  for (std::size_t next = 0; next < count; next += V::kWidth) {
    const std::size_t first = std::min(next, count - used);
    V square[V::kWidth];
    UNMIX_FOR(lane, 0, V::kWidth) {
      const T* source = reinterpret_cast<const T*>(data + offsets[lane]) + first;
      square[lane] = HWY_MEM_OPS_MIGHT_FAULT
                         ? V::load(source)
                         : V(hn::MaskedLoad(hn::FirstN(tag, used), tag, source));
    }
    transpose(square);
    UNMIX_FOR(i, 0, V::kWidth) {
      if (i < used) out[first + i] = square[i];
    }
  }
}

/// Stores the first `count` entries, converted.
template <class Out, class T>
HWY_INLINE void store_as(Lane<T> value, std::size_t count, Out* destination) {
  const hn::Rebind<Out, typename Lane<T>::Tag> tag;
  const auto store = [&](auto converted) HWY_ATTR {
    if (count == Lane<T>::kWidth) return hn::StoreU(converted, tag, destination);
    hn::BlendedStore(converted, hn::FirstN(tag, count), tag, destination);
  };
  if constexpr (std::is_same_v<Out, T>) {
    store(value.raw);
  } else if constexpr (std::is_same_v<T, double> && sizeof(Out) == 4) {
    store(hn::DemoteTo(tag, value.raw));
  } else if constexpr (std::is_same_v<T, float> && std::is_same_v<Out, std::int32_t>) {
    store(hn::NearestInt(value.raw));
  } else if constexpr (std::is_same_v<T, float>) {
    store(hn::DemoteTo(tag, hn::NearestInt(value.raw)));
  } else {
    store(hn::DemoteTo(tag, hn::DemoteTo(hn::Rebind<std::int32_t, decltype(tag)>{}, value.raw)));
  }
}

/// Stores `count` adjacent scalars a lane.
template <class Out, class V>
HWY_INLINE void store_adjacent(const V* values, std::size_t count, Out* const* destination) {
  const std::size_t used = std::min(count, V::kWidth);
  for (std::size_t next = 0; next < count; next += V::kWidth) {
    const std::size_t first = std::min(next, count - used);
    V square[V::kWidth];
    UNMIX_FOR(i, 0, V::kWidth) square[i] = values[first + std::min(i, used - 1)];
    transpose(square);
    UNMIX_FOR(lane, 0, V::kWidth) store_as(square[lane], used, destination[lane] + first);
  }
}

#endif

UNMIX_KERNEL_END
