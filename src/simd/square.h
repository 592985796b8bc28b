// Transposes of registers.
#pragma once

#include <bit>

#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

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

/// The scalars in a block of 16 bytes. Shuffles are cheap within a block, and loads and stores
/// move whole blocks for nothing, so short runs of scalars are transposed a block at a time.
template <class V>
inline constexpr std::size_t kBlock = 16 / sizeof(typename V::Scalar);

/// Transposes each of the squares that the blocks of these registers make.
template <class V>
HWY_INLINE void transpose_blocks(V (&rows)[kBlock<V>]) {
  constexpr std::size_t kHalf = kBlock<V> / 2;
  const typename V::Tag tag;
  UNMIX_FOR(round, 0, kHalf) {
    V next[kBlock<V>];
    UNMIX_FOR(i, 0, kHalf) {
      next[2 * i] = hn::InterleaveLower(tag, rows[i].raw, rows[i + kHalf].raw);
      next[2 * i + 1] = hn::InterleaveUpper(tag, rows[i].raw, rows[i + kHalf].raw);
    }
    UNMIX_FOR(i, 0, kBlock<V>) rows[i] = next[i];
  }
}

/// Loads each block of a register from the offset of the lane that it starts with.
template <class Tag, class T = hn::TFromD<Tag>>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const std::byte* data, const std::ptrdiff_t* offsets) {
  constexpr std::size_t kCount = hn::MaxLanes(Tag{});
  if constexpr (kCount * sizeof(T) == 16) {
    return hn::LoadU(tag, reinterpret_cast<const T*>(data + *offsets));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, data, offsets + kCount / 2),
                       load_blocks(half, data, offsets));
  }
}

/// The reverse.
template <class Tag, class T = hn::TFromD<Tag>>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> value, std::byte* data,
                             const std::ptrdiff_t* offsets) {
  constexpr std::size_t kCount = hn::MaxLanes(Tag{});
  if constexpr (kCount * sizeof(T) == 16) {
    hn::StoreU(value, tag, reinterpret_cast<T*>(data + *offsets));
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, hn::LowerHalf(half, value), data, offsets);
    store_blocks(half, hn::UpperHalf(half, value), data, offsets + kCount / 2);
  }
}

UNMIX_KERNEL_END
