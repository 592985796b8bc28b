// From the caller's layout, a problem after a problem, to ours, a problem a lane.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/lane_layout.h"
#include "simd/complex.h"
#ifndef UNMIX_PLAIN_LANE
#include "simd/square.h"
#endif

UNMIX_KERNEL_BEGIN

/// The upper half of a float.
enum class Bfloat16 : std::uint16_t {};

template <class T, class Source>
HWY_INLINE T read_number(const std::byte* data, float unit) {
  const Source value = *reinterpret_cast<const Source*>(data);
  if constexpr (std::is_same_v<Source, Bfloat16>) {
    const std::uint32_t bits = static_cast<std::uint32_t>(value) << 16U;
    float number;
    memcpy(&number, &bits, sizeof(number));
    return number;
  } else if constexpr (std::is_same_v<Source, std::int16_t>) {
    return static_cast<float>(value) * unit;
  } else {
    return static_cast<T>(value);
  }
}

/// Reads each element of every step into its place in `out`, by `read(address, element)`.
template <class E, class Read>
HWY_INLINE void load_elements(const MatrixLayout source, const LaneLayout lanes, E* out,
                              const Read& read) {
  const std::size_t size = source.rows * source.columns;
  const std::byte* row = source.data + lanes.start;
  for (std::size_t i = 0; i < source.rows; ++i, row += source.row_stride) {
    const std::byte* element = row;
    for (std::size_t j = 0; j < source.columns; ++j, element += source.column_stride, ++out) {
      const std::byte* from = element;
      for (std::size_t step = 0; step < lanes.steps; ++step, from += lanes.stride)
        read(from, out[step * size]);
    }
  }
}

/// The same where the parts are read one at a time, by `read(address, part)`.
template <class E, class Read>
HWY_INLINE void load_parts(const MatrixLayout& source, const LaneLayout& lanes, E* out,
                           const Read& read) {
  const std::ptrdiff_t imaginary = source.imaginary;
  load_elements(source, lanes, out, [&](const std::byte* data, E& value) HWY_ATTR UNMIX_INLINE {
    read(data, component(value, 0));
    if constexpr (kIsComplex<E>) {
      value.im = 0;
      if (imaginary != 0) read(data + imaginary, value.im);
    }
  });
}

#ifndef UNMIX_PLAIN_LANE  // One lane has nothing to transpose

/// Floats from 16-bit numbers in the upper half of each word, whose lower half is 0.
template <class Source, class Words>
HWY_INLINE Lane<float> from_upper_halves(Words words, float unit) {
  const Lane<float>::Tag tag;
  if constexpr (std::is_same_v<Source, Bfloat16>) {
    return hn::BitCast(tag, words);
  } else {
    return Lane<float>(hn::ConvertTo(tag, words)) * (unit * 0x1p-16F);
  }
}

/// A complex number from each word that holds a pair of 16-bit parts.
template <class Source>
HWY_INLINE Complex<Lane<float>> from_pairs(Lane<float> pairs, float unit) {
  const hn::RebindToSigned<Lane<float>::Tag> tag;
  const auto words = hn::BitCast(tag, pairs.raw);
  return {from_upper_halves<Source>(hn::ShiftLeft<16>(words), unit),
          from_upper_halves<Source>(hn::And(words, hn::Set(tag, -0x10000)), unit)};
}

/// For lanes that are neighbours in memory, as where each antenna has a plane of its own.
template <class Source, class E, class V = RealOf<E>>
HWY_INLINE void load_planes(const MatrixLayout& source, const LaneLayout& lanes, E* out) {
  using T = typename V::Scalar;
  const typename V::Tag tag;
  const float unit = source.unit;
  if constexpr (kIsComplex<E>) {
    const auto read_pairs = [&](const std::byte* data, E& value) HWY_ATTR UNMIX_INLINE {
      const V first = V::load(reinterpret_cast<const T*>(data));
      if constexpr (sizeof(Source) == 2) {
        value = from_pairs<Source>(first, unit);
      } else {
        const V second = V::load(reinterpret_cast<const T*>(data) + V::kWidth);
        value = {hn::ConcatEven(tag, second.raw, first.raw),
                 hn::ConcatOdd(tag, second.raw, first.raw)};
      }
    };
    if (source.is_paired()) return load_elements(source, lanes, out, read_pairs);
  }
  load_parts(source, lanes, out, [&](const std::byte* data, V& part) HWY_ATTR UNMIX_INLINE {
    if constexpr (sizeof(Source) == 2) {
      const auto halves = hn::LoadU(hn::Rebind<std::int16_t, typename V::Tag>{},
                                    reinterpret_cast<const std::int16_t*>(data));
      const auto words = hn::PromoteTo(hn::RebindToSigned<typename V::Tag>{}, halves);
      part = from_upper_halves<Source>(hn::ShiftLeft<16>(words), unit);
    } else {
      part = V::load(reinterpret_cast<const T*>(data));
    }
  });
}

/// Loads `kBlocks` adjacent blocks a lane.
template <class Source, std::size_t kBlocks, class V>
HWY_INLINE void load_run(const std::byte* data, const std::ptrdiff_t* offsets, float unit, V* out) {
  V rows[kBlocks][kBlock<V>];
  UNMIX_FOR(i, 0, kBlock<V>)
    UNMIX_FOR(block, 0, kBlocks)
      rows[block][i] = load_blocks(typename V::Tag{}, data + 16 * block, offsets + i);
  UNMIX_FOR(block, 0, kBlocks) {
    transpose_blocks(rows[block]);
    UNMIX_FOR(i, 0, kBlock<V>) {
      if constexpr (sizeof(Source) == 2) {
        const Complex<V> value = from_pairs<Source>(rows[block][i], unit);
        *out++ = value.re;
        *out++ = value.im;
      } else {
        *out++ = rows[block][i];
      }
    }
  }
}

/// For rows of `count` adjacent numbers, a block or more: loads them from `first` on, in the widest
/// pieces that fit. Long rows may lie a multiple of 4 KB apart and evict each other, so the widest
/// is a whole cache line. The last block overlaps the one before instead of reading past the end.
template <class Source, std::size_t kBlocks = 4, class V>
HWY_INLINE void load_rows(const MatrixLayout source, const LaneLayout lanes, std::size_t count,
                          V* out, std::size_t first = 0) {
  constexpr std::size_t kPiece = kBlocks * 16 / sizeof(Source);
  std::ptrdiff_t offsets[V::kWidth];
  UNMIX_FOR(lane, 0, V::kWidth) offsets[lane] = lanes.offsets[lane];
  for (; kBlocks == 1 ? first < count : first + kPiece <= count; first += kPiece) {
    const std::size_t start = std::min(first, count - kPiece);
    const std::byte* row = source.data + lanes.start + start * sizeof(Source);
    for (std::size_t i = 0; i < source.rows; ++i, row += source.row_stride) {
      const std::byte* from = row;
      V* to = out + i * count + start;
      for (std::size_t step = 0; step < lanes.steps;
           ++step, from += lanes.stride, to += source.rows * count)
        load_run<Source, kBlocks>(from, offsets, source.unit, to);
    }
  }
  if constexpr (kBlocks > 1) {
    if (first < count) load_rows<Source, kBlocks / 2>(source, lanes, count, out, first);
  }
}

/// Returns false if the layout leaves nothing adjacent to load at once.
template <class Source, class E, class V = RealOf<E>>
HWY_INLINE bool load_adjacent(const MatrixLayout& source, const LaneLayout& lanes, E* out) {
  const std::ptrdiff_t element = source.element_bytes();
  if (lanes.spacing == element) {
    load_planes<Source>(source, lanes, out);
    return true;
  }
  if (source.is_paired() != kIsComplex<E>) return false;
  if (source.columns > 1 && source.column_stride != element) return false;
  MatrixLayout rows = source;
  std::size_t count = source.columns * kParts<E>;
  if (source.row_stride == element * static_cast<std::ptrdiff_t>(source.columns)) {
    count *= rows.rows;
    rows.rows = 1;
  }
  if (count * sizeof(Source) < 16) return false;
  load_rows<Source>(rows, lanes, count, reinterpret_cast<V*>(out));
  return true;
}

#endif

template <class Source, class E, class V = RealOf<E>>
HWY_NOINLINE void load_as(const MatrixLayout& source, const LaneLayout& lanes, E* out) {
  using T = typename V::Scalar;
  if (lanes.spacing == 0) {
    return load_parts(source, lanes, out,
                      [&](const std::byte* data, V& part) HWY_ATTR UNMIX_INLINE {
                        part = read_number<T, Source>(data, source.unit);
                      });
  }
#ifndef UNMIX_PLAIN_LANE
  if constexpr (std::is_same_v<Source, T> || (sizeof(Source) == 2 && kIsSingle<V>)) {
    if (load_adjacent<Source>(source, lanes, out)) return;
  }
#endif
  load_parts(source, lanes, out, [&](const std::byte* data, V& part) HWY_ATTR UNMIX_INLINE {
    UNMIX_FOR(lane, 0, V::kWidth) {
      reinterpret_cast<T*>(&part)[lane] =
          read_number<T, Source>(data + lanes.offsets[lane], source.unit);
    }
  });
}

/// Loads a matrix a lane for each step, row by row, from any strides and type. Offsets are in
/// bytes.
template <class E>
HWY_INLINE void load_lanes(const MatrixLayout& source, const LaneLayout& lanes, E* out) {
  if constexpr (kIsComplex<E>) {
    if (source.number == Number::kBfloat16) return load_as<Bfloat16>(source, lanes, out);
    if (source.number == Number::kInt16) return load_as<std::int16_t>(source, lanes, out);
  }
  if (source.number == Number::kFloat32) return load_as<float>(source, lanes, out);
  load_as<double>(source, lanes, out);
}

UNMIX_KERNEL_END
