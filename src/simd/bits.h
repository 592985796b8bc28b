// Small whole numbers carried in the low bits of a lane, and tables indexed lane by lane.
#pragma once

#include <bit>

#include "simd/complex.h"

UNMIX_KERNEL_BEGIN

/// Lanes are read here as unsigned integers of their own width.
template <class T>
struct Bits {
  using V = Lane<T>;
  using Unsigned = hwy::MakeUnsigned<T>;
  static constexpr int kMantissa = std::numeric_limits<T>::digits - 1;

  static HWY_INLINE V of(Unsigned value) {
    return hn::BitCast(typename V::Tag{}, hn::Set(Tag{}, value));
  }
  static HWY_INLINE V low(int count) {
    return of((Unsigned{1} << static_cast<unsigned>(count)) - 1);
  }
  static HWY_INLINE V bit_and(V a, V b) { return hn::And(a.raw, b.raw); }
  static HWY_INLINE V bit_or(V a, V b) { return hn::Or(a.raw, b.raw); }
  static HWY_INLINE V and_not(V a, V mask) { return hn::AndNot(mask.raw, a.raw); }
  static HWY_INLINE V shift_left(V a, int count) { return back(hn::ShiftLeftSame(raw(a), count)); }
  static HWY_INLINE V shift_right(V a, int count) {
    return back(hn::ShiftRightSame(raw(a), count));
  }
  static HWY_INLINE V shift_right(V a, V counts) { return back(hn::Shr(raw(a), raw(counts))); }

  /// The bits of a whole number from 0 to below 2^count.
  static HWY_INLINE V from_number(V number, int count) {
    return bit_and(number + kWhole, low(count));
  }
  static HWY_INLINE V to_number(V bits) { return bit_or(bits, kWhole) - kWhole; }

  /// Each lane's own entry of `table[index]`.
  static HWY_INLINE V gather(const V* table, V index) {
    const hn::RebindToSigned<typename V::Tag> tag;
    const auto rows = hn::ShiftLeft<std::bit_width(V::kWidth) - 1>(hn::BitCast(tag, index.raw));
    return hn::GatherIndex(typename V::Tag{}, reinterpret_cast<const T*>(table),
                           hn::Or(rows, hn::Iota(tag, 0)));
  }

  /// The same where the indices are below `size`, and the table has room for `kMostChosen` entries.
  /// Choosing among so few, a bit at a time, is quicker than a gather.
  template <class E>
  static HWY_INLINE E gather(const E* table, V index, std::size_t size) {
    return size <= 8             ? choose<8>(table, index)
           : size <= kMostChosen ? choose<kMostChosen>(table, index)
                                 : gather(table, index);
  }

  static HWY_INLINE Complex<V> gather(const Complex<V>* table, V index) {
    const V twice = shift_left(index, 1);
    return {gather(&table->re, twice), gather(&table->im, twice)};
  }

  /// `value` where the two have the same bits, and 0 elsewhere.
  static HWY_INLINE V where_equal(V a, V b, V value) {
    return back(hn::IfThenElseZero(hn::Eq(raw(a), raw(b)), raw(value)));
  }

  static constexpr std::size_t kMostChosen = 16;

 private:
  using Tag = hn::RebindToUnsigned<typename V::Tag>;
  /// From here on the last bit of a number is worth 1.
  static constexpr T kWhole = static_cast<T>(Unsigned{1} << static_cast<unsigned>(kMantissa));

  template <std::size_t kSize, class E>
  static HWY_INLINE E choose(const E* table, V index) {
    if constexpr (kSize == 1) {
      return *table;
    } else {
      const Mask<T> upper{
          hn::RebindMask(typename V::Tag{}, hn::TestBit(raw(index), hn::Set(Tag{}, kSize / 2)))};
      return select(upper, choose<kSize / 2>(table + kSize / 2, index),
                    choose<kSize / 2>(table, index));
    }
  }

  static HWY_INLINE auto raw(V a) { return hn::BitCast(Tag{}, a.raw); }
  static HWY_INLINE V back(hn::Vec<Tag> bits) { return hn::BitCast(typename V::Tag{}, bits); }
};

UNMIX_KERNEL_END
