// Loops over padded vectors, an element a lane:
//
//   for (const auto at : sweep<T>(size)) at.put(sum, at(x) + at(y));
#pragma once

#include "core/padded.h"
#include "simd/bundle.h"

UNMIX_KERNEL_BEGIN

template <class T>
using Wide = Bundle<Lane<T>>;

template <class V>
inline constexpr std::size_t kElements = V::kWidth;
template <class V>
inline constexpr std::size_t kElements<Bundle<V>> = kBundled* V::kWidth;

/// The elements from `offset` on that one lane or bundle holds. It is its own iterator.
template <class T, class V>
struct Stretch {
  using L = Lane<T>;

  HWY_INLINE V operator()(const T* vector) const {
    if constexpr (kIsBundle<V>) {
      V value;
      UNMIX_FOR(i, 0, kBundled) value.part[i] = L::load(vector + offset + i * L::kWidth);
      return value;
    } else {
      return L::load(vector + offset);
    }
  }

  HWY_INLINE void put(T* vector, const V& value) const {
    UNMIX_FOR(i, 0, kElements<V> / L::kWidth)
      part_of(value, i).store(vector + offset + i * L::kWidth);
  }

  /// `value` with 0 in the padding, for sums.
  HWY_INLINE V only(V value) const {
    if (offset + kElements<V> <= size) return value;
    const L position = hn::Iota(typename L::Tag{}, 0);
    const auto left = static_cast<T>(size - offset);
    if constexpr (kIsBundle<V>) {
      UNMIX_FOR(i, 0, kBundled) {
        value.part[i] = select(position < left - static_cast<T>(i * L::kWidth), value.part[i], 0);
      }
      return value;
    } else {
      return select(position < left, value, 0);
    }
  }

  HWY_INLINE Stretch begin() const { return *this; }
  HWY_INLINE std::size_t end() const { return size; }
  HWY_INLINE Stretch operator*() const { return *this; }
  HWY_INLINE void operator++() { offset += kElements<V>; }
  HWY_INLINE bool operator!=(std::size_t limit) const { return offset < limit; }

  std::size_t offset;
  std::size_t size;
};

/// Over the `size` elements from `first`, which must start a panel.
template <class T, class V = Wide<T>>
HWY_INLINE Stretch<T, V> sweep(std::size_t size, std::size_t first = 0) {
  return {first, first + size};
}

template <class T>
HWY_INLINE double total(Lane<T> value) {
  return hn::GetLane(hn::SumOfLanes(typename Lane<T>::Tag{}, value.raw));
}

template <class V>
HWY_INLINE double total(const Bundle<V>& value) {
  V sum = value.part[0];
  UNMIX_FOR(i, 1, kBundled) sum += value.part[i];
  return total(sum);
}

template <class V>
HWY_INLINE double largest(const Bundle<V>& value) {
  V peak = value.part[0];
  UNMIX_FOR(i, 1, kBundled) peak = max(peak, value.part[i]);
  return hn::GetLane(hn::MaxOfLanes(typename V::Tag{}, peak.raw));
}

/// Complex vectors interleave their parts. This gives both parts of an element the sum over them.
template <class V>
HWY_INLINE V sum_of_parts(const V& value, std::size_t parts) {
  return parts == 1 ? value : value + swap_parts(value);
}

template <class T>
double dot(const T* a, const T* b, std::size_t size) {
  Wide<T> sum = 0;
  for (const auto at : sweep<T>(size)) sum += at.only(at(a) * at(b));
  return total(sum);
}

template <class T>
void scale(double factor, const T* x, std::size_t size, T* out) {
  for (const auto at : sweep<T>(size)) at.put(out, at(x) * factor);
}

/// out = a x + b y.
template <class T>
void combine(double a, const T* x, double b, const T* y, std::size_t size, T* out) {
  for (const auto at : sweep<T>(size)) at.put(out, mul_add(at(x), a, at(y) * b));
}

UNMIX_KERNEL_END
