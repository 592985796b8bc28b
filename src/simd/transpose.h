// Moves data between the caller's layout, a problem after a problem, and ours, a problem a lane.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/broadcast.h"
#include "simd/complex.h"

UNMIX_KERNEL_BEGIN

/// Where each lane's problem starts.
template <class V>
using LaneOffsets = std::array<std::ptrdiff_t, V::kWidth>;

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

template <class Source, class V>
HWY_INLINE void load_one(const std::byte* data, const LaneOffsets<V>& offsets, V& out) {
  using T = typename V::Scalar;
  UNMIX_UNROLL
  for (std::size_t lane = 0; lane < V::kWidth; ++lane) {
    reinterpret_cast<T*>(&out)[lane] =
        static_cast<T>(*reinterpret_cast<const Source*>(data + offsets[lane]));
  }
}

template <class Source, class E, class V = RealOf<E>>
void load_strided(const MatrixLayout& source, const LaneOffsets<V>& offsets, E* out) {
  const std::byte* row = source.data;
  for (std::size_t i = 0; i < source.rows; ++i, row += source.row_stride) {
    const std::byte* element = row;
    for (std::size_t j = 0; j < source.columns; ++j, element += source.column_stride, ++out) {
      if constexpr (kIsComplex<E>) {
        load_one<Source>(element, offsets, out->re);
        out->im = 0;
        if (is_complex(source.type)) load_one<Source>(element + sizeof(Source), offsets, out->im);
      } else {
        load_one<Source>(element, offsets, *out);
      }
    }
  }
}

/// Loads a matrix a lane, row by row, from any strides and element type. Offsets are in bytes.
template <class E, class V = RealOf<E>>
void load_lanes(const MatrixLayout& source, const LaneOffsets<V>& offsets, E* out) {
  const std::ptrdiff_t element = element_bytes(source.type);
  const bool same_type =
      is_single(source.type) == kIsSingle<V> && is_complex(source.type) == kIsComplex<E>;
  const bool adjacent_columns = source.columns == 1 || source.column_stride == element;
  const bool adjacent_rows =
      source.row_stride == element * static_cast<std::ptrdiff_t>(source.columns);
  const std::size_t runs = adjacent_rows ? 1 : source.rows;
  const std::size_t run = source.rows / runs * source.columns * kParts<E>;
  if (same_type && adjacent_columns && run >= kShortestSquare<V>) {
    const std::byte* row = source.data;
    for (std::size_t i = 0; i < runs; ++i, row += source.row_stride) {
      load_adjacent(row, offsets, run, reinterpret_cast<V*>(out) + i * run);
    }
  } else if (is_single(source.type)) {
    load_strided<float>(source, offsets, out);
  } else {
    load_strided<double>(source, offsets, out);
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

/// Writes each lane's `count` values to its row of `table`, converting them to the table's type.
template <class Out, class V>
void store_lanes(const V* values, std::size_t count, const LaneOffsets<V>& rows, Out* table) {
  using T = typename V::Scalar;
  Out* destination[V::kWidth];
  for (std::size_t lane = 0; lane < V::kWidth; ++lane) {
    destination[lane] = table + static_cast<std::size_t>(rows[lane]) * count;
  }
  if (count < kShortestSquare<V>) {
    for (std::size_t i = 0; i < count; ++i) {
      const T* value = reinterpret_cast<const T*>(values + i);
      UNMIX_UNROLL
      for (std::size_t lane = 0; lane < V::kWidth; ++lane) {
        destination[lane][i] = static_cast<Out>(value[lane]);
      }
    }
    return;
  }
  const std::size_t used = std::min(count, V::kWidth);
  for (std::size_t next = 0; next < count; next += V::kWidth) {
    const std::size_t first = std::min(next, count - used);
    V square[V::kWidth];
    UNMIX_FOR(i, 0, V::kWidth) square[i] = values[first + std::min(i, used - 1)];
    transpose(square);
    UNMIX_FOR(lane, 0, V::kWidth) store_as(square[lane], used, destination[lane] + first);
  }
}

UNMIX_KERNEL_END
