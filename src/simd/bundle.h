// Several lanes that move in step. A long chain of dependent operations, such as an exponential
// and a division, leaves the vector units idle; interleaving independent chains fills them.
#pragma once

#include "simd/complex.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

inline constexpr std::size_t kBundled = kVectorRegisters / 8;

template <class V>
struct Bundle {
  Bundle() = default;
  template <class Number>
  requires std::is_arithmetic_v<Number> HWY_INLINE Bundle(Number value) {
    UNMIX_FOR(i, 0, kBundled) part[i] = value;
  }
  HWY_INLINE Bundle(V value) {
    UNMIX_FOR(i, 0, kBundled) part[i] = value;
  }

  V part[kBundled];
};

template <class>
inline constexpr bool kIsBundle = false;
template <class V>
inline constexpr bool kIsBundle<Bundle<V>> = true;

/// Numbers and single lanes stand for themselves in every part.
template <class A>
HWY_INLINE auto part_of(const A& value, std::size_t i) {
  if constexpr (kIsBundle<A>) {
    return value.part[i];
  } else {
    return value;
  }
}

#define UNMIX_EACH_PART(expression)                        \
  [[maybe_unused]] constexpr std::size_t i = 0;            \
  Bundle<decltype(expression)> result;                     \
  UNMIX_FOR(i, 0, kBundled) result.part[i] = (expression); \
  return result;

#define UNMIX_BUNDLED_FUNCTION(name)                                         \
  template <class... A>                                                      \
  requires(kIsBundle<A> || ...) HWY_INLINE auto name(const A&... operands) { \
    UNMIX_EACH_PART(name(part_of(operands, i)...))                           \
  }
#define UNMIX_BUNDLED_OPERATOR(symbol)                                                             \
  template <class A, class B>                                                                      \
  requires(kIsBundle<A> || kIsBundle<B>) HWY_INLINE auto operator symbol(const A& a, const B& b) { \
    UNMIX_EACH_PART(part_of(a, i) symbol part_of(b, i))                                            \
  }

// clang-format off
UNMIX_BUNDLED_OPERATOR(+) UNMIX_BUNDLED_OPERATOR(-) UNMIX_BUNDLED_OPERATOR(*)
UNMIX_BUNDLED_OPERATOR(/) UNMIX_BUNDLED_OPERATOR(>) UNMIX_BUNDLED_OPERATOR(>=)
UNMIX_BUNDLED_FUNCTION(min) UNMIX_BUNDLED_FUNCTION(max) UNMIX_BUNDLED_FUNCTION(clamp)
UNMIX_BUNDLED_FUNCTION(round) UNMIX_BUNDLED_FUNCTION(select) UNMIX_BUNDLED_FUNCTION(exp)
UNMIX_BUNDLED_FUNCTION(abs) UNMIX_BUNDLED_FUNCTION(sqrt) UNMIX_BUNDLED_FUNCTION(log)
UNMIX_BUNDLED_FUNCTION(weight_of)
UNMIX_BUNDLED_FUNCTION(tanh) UNMIX_BUNDLED_FUNCTION(swap_parts) UNMIX_BUNDLED_FUNCTION(mul_add) UNMIX_BUNDLED_FUNCTION(neg_mul_add)

template <class V> HWY_INLINE Bundle<V> operator-(const Bundle<V>& a) { UNMIX_EACH_PART(-a.part[i]) }
template <class V, class B> HWY_INLINE void operator+=(Bundle<V>& a, const B& b) { a = a + b; }
template <class V, class B> HWY_INLINE void operator*=(Bundle<V>& a, const B& b) { a = a * b; }
// clang-format on

#undef UNMIX_BUNDLED_OPERATOR
#undef UNMIX_BUNDLED_FUNCTION
#undef UNMIX_EACH_PART

template <class T>
HWY_INLINE bool any(const Bundle<Mask<T>>& masks) {
  Mask<T> joint = masks.part[0];
  UNMIX_FOR(i, 1, kBundled) joint = joint | masks.part[i];
  return any(joint);
}

UNMIX_KERNEL_END
