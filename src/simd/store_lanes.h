// From our layout, a problem a lane, to the caller's tables, a problem a row.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/lane_layout.h"
#include "simd/lane.h"
#ifndef UNMIX_PLAIN_LANE
#include "simd/square.h"
#endif

UNMIX_KERNEL_BEGIN

/// The rows of a table that the lanes write to, in bytes.
template <class V>
struct TableRows {
  HWY_INLINE TableRows(void* table, const LaneLayout& lanes, std::size_t row_bytes)
      : data(static_cast<std::byte*>(table) + lanes.start * static_cast<std::ptrdiff_t>(row_bytes)),
        stride(lanes.stride * static_cast<std::ptrdiff_t>(row_bytes)),
        steps(lanes.steps),
        bytes(row_bytes),
        are_adjacent(lanes.spacing == 1) {
    UNMIX_FOR(lane, 0, V::kWidth)
      offsets[lane] = lanes.offsets[lane] * static_cast<std::ptrdiff_t>(row_bytes);
  }

  HWY_INLINE std::byte* at(std::size_t step) const {
    return data + static_cast<std::ptrdiff_t>(step) * stride;
  }

  std::byte* data;
  std::ptrdiff_t stride;
  std::size_t steps;
  std::size_t bytes;
  bool are_adjacent;
  std::ptrdiff_t offsets[V::kWidth];
};

/// Writes `convert` of each value, a scalar at a time.
template <class Out, class V, class Convert>
HWY_INLINE void store_singly(const V* values, const TableRows<V>& rows, const Convert& convert) {
  for (std::size_t step = 0; step < rows.steps; ++step) {
    for (std::size_t i = 0; i < rows.bytes / sizeof(Out); ++i) {
      typename V::Scalar scalars[V::kWidth];
      convert(*values++).store(scalars);
      UNMIX_FOR(lane, 0, V::kWidth)
        reinterpret_cast<Out*>(rows.at(step) + rows.offsets[lane])[i] =
            static_cast<Out>(scalars[lane]);
    }
  }
}

#ifndef UNMIX_PLAIN_LANE  // One lane has nothing to transpose

/// Writes a piece of `kBytes` to each row. `word(byte)` is the lanes' scalar that starts at that
/// byte of the piece. A dense piece is a whole row, and the rows are adjacent.
template <std::size_t kBytes, bool kDense, class V, class Word>
HWY_INLINE void store_piece(const Word& word, std::byte* data, const TableRows<V>& rows) {
  using T = typename V::Scalar;
  const typename V::Tag tag;
  if constexpr (kBytes == 16) {
    V words[kBlock<V>];
    UNMIX_FOR(i, 0, kBlock<V>) words[i] = word(i * sizeof(T));
    transpose_blocks(words);
    UNMIX_FOR(i, 0, kBlock<V>) store_blocks(tag, words[i].raw, data, rows.offsets + i);
  } else if constexpr (kDense && kBytes > sizeof(T)) {
    hn::StoreInterleaved2(word(0).raw, word(sizeof(T)).raw, tag, reinterpret_cast<T*>(data));
  } else if constexpr (kDense) {
    word(0).store(reinterpret_cast<T*>(data));
  } else if constexpr (kBytes > sizeof(T)) {
    const V low = word(0);
    const V high = word(sizeof(T));
    T pairs[2][V::kWidth];
    V(hn::InterleaveLower(tag, low.raw, high.raw)).store(pairs[0]);
    V(hn::InterleaveUpper(tag, low.raw, high.raw)).store(pairs[1]);
    UNMIX_FOR(lane, 0, V::kWidth)
      memcpy(data + rows.offsets[lane], &pairs[lane / 2 % 2][lane / 4 * 4 + lane % 2 * 2], kBytes);
  } else {
    T scalars[V::kWidth];
    word(0).store(scalars);
    UNMIX_FOR(lane, 0, V::kWidth) memcpy(data + rows.offsets[lane], &scalars[lane], kBytes);
  }
}

/// Writes the rows from byte `first` on, in the widest pieces that fit. `pack(values, bytes)` makes
/// a word from the values that start there, of which the piece needs at most `bytes`.
template <class Out, std::size_t kBytes = 16, class V, class Pack>
HWY_INLINE void store_pieces(const V* values, const TableRows<V>& rows, const Pack& pack,
                             std::size_t first = 0) {
  const std::size_t end = first + (rows.bytes - first) / kBytes * kBytes;
  const auto store_all = [&]<bool kDense>(std::bool_constant<kDense>) HWY_ATTR UNMIX_INLINE {
    for (std::size_t step = 0; step < rows.steps; ++step) {
      std::size_t byte = first;
      do {
        const V* const piece = values + (step * rows.bytes + byte) / sizeof(Out);
        const auto word = [&](std::size_t within) HWY_ATTR UNMIX_INLINE {
          return pack(piece + within / sizeof(Out), std::integral_constant<std::size_t, kBytes>{});
        };
        store_piece<kBytes, kDense>(word, rows.at(step) + byte, rows);
        byte += kBytes;
      } while (kBytes == 16 && byte < end);
    }
  };
  constexpr bool kMayBeDense = kBytes < 16 && kBytes >= sizeof(typename V::Scalar);
  if (kMayBeDense && rows.are_adjacent && rows.bytes == kBytes)
    return store_all(std::bool_constant<kMayBeDense>{});
  if (end > first) store_all(std::false_type{});
  if constexpr (kBytes > sizeof(Out)) {
    if (end < rows.bytes) store_pieces<Out, kBytes / 2>(values, rows, pack, end);
  }
}

/// Words whose first `kBytes` bytes, up to four, are the values times `scale`, rounded and
/// saturated.
template <std::size_t kBytes>
HWY_INLINE Lane<float> packed_bytes(const Lane<float>* values, Lane<float> scale) {
  const Lane<float>::Tag tag;
  const hn::RebindToSigned<Lane<float>::Tag> words;
  // Adding this leaves the nearest whole number in the low bits, and floats order as integers do.
  constexpr float kRounder = 0x1.8p23F;
  const auto whole = [&](std::size_t i) HWY_ATTR UNMIX_INLINE {
    const auto bits = hn::BitCast(words, mul_add(values[i], scale, kRounder).raw);
    return hn::Min(hn::Max(bits, hn::Set(words, std::bit_cast<std::int32_t>(kRounder - 127))),
                   hn::Set(words, std::bit_cast<std::int32_t>(kRounder + 127)));
  };
  const auto join = [&]<class Half>(Half, auto low, auto high) HWY_ATTR UNMIX_INLINE {
    const hn::Repartition<Half, Lane<float>::Tag> halves;
    const auto moved = hn::ShiftLeft<8 * sizeof(Half)>(high);
    return hn::BitCast(words, hn::OddEven(hn::BitCast(halves, moved), hn::BitCast(halves, low)));
  };
  auto word = whole(0);
  if constexpr (kBytes >= 2) word = join(std::uint8_t{}, word, whole(1));
  if constexpr (kBytes >= 4)
    word = join(std::uint16_t{}, word, join(std::uint8_t{}, whole(2), whole(3)));
  return hn::BitCast(tag, word);
}

#endif

/// Writes each lane's `count` values to its row of `table` at every step, converting them to the
/// table's type. Offsets are in rows.
template <class Out, class V>
HWY_NOINLINE void store_lanes(const V* values, std::size_t count, const LaneLayout& lanes,
                              Out* table) {
  const TableRows<V> rows(table, lanes, count * sizeof(Out));
#ifndef UNMIX_PLAIN_LANE
  if constexpr (sizeof(Out) == sizeof(typename V::Scalar)) {
    return store_pieces<Out>(values, rows, [](const V* value, auto) HWY_ATTR UNMIX_INLINE -> V {
      if constexpr (std::is_integral_v<Out>) {
        return hn::BitCast(typename V::Tag{}, hn::NearestInt(value->raw));
      } else {
        return *value;
      }
    });
  }
#endif
  store_singly<Out>(values, rows, [](V value) HWY_ATTR UNMIX_INLINE { return value; });
}

/// The same for a table of bytes: the values times `scale`, rounded and held to +-127.
template <class V>
HWY_NOINLINE void store_bytes(const V* values, std::size_t count, V scale, const LaneLayout& lanes,
                              void* table) {
  const TableRows<V> rows(table, lanes, count);
#ifndef UNMIX_PLAIN_LANE
  if constexpr (kIsSingle<V>) {
    return store_pieces<std::int8_t>(values, rows,
                                     [scale](const V* first, auto bytes) HWY_ATTR UNMIX_INLINE {
                                       return packed_bytes<decltype(bytes)::value>(first, scale);
                                     });
  }
#endif
  store_singly<std::int8_t>(values, rows, [scale](V value) HWY_ATTR UNMIX_INLINE {
    return round(clamp(value * scale, -127, 127));
  });
}

UNMIX_KERNEL_END
