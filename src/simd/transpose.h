// Moves data between the caller's layout, a problem after a problem, and ours, a problem a lane.
#pragma once

#include <algorithm>
#include <array>

#include "core/broadcast.h"
#include "simd/complex.h"
#include "simd/square.h"

UNMIX_KERNEL_BEGIN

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
UNMIX_HD void load_strided(const MatrixLayout& source, const LaneOffsets<V>& offsets, E* out) {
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
UNMIX_HD void load_lanes(const MatrixLayout& source, const LaneOffsets<V>& offsets, E* out) {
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

/// Writes each lane's `count` values to its row of `table`, converting them to the table's type.
template <class Out, class V>
UNMIX_HD void store_lanes(const V* values, std::size_t count, const LaneOffsets<V>& rows,
                          Out* table) {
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
  store_adjacent(values, count, destination);
}

UNMIX_KERNEL_END
