// Complex lanes, and the same vocabulary for real ones, so that one kernel serves both.
#pragma once

#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

template <class V>
struct Complex {
  Complex() = default;
  HWY_INLINE Complex(V real_part, V imaginary_part = 0) : re(real_part), im(imaginary_part) {}

  V re;
  V im;
};

template <class E>
struct FieldTraits {
  using Real = E;
};
template <class V>
struct FieldTraits<Complex<V>> {
  using Real = V;
};
template <class E>
using RealOf = typename FieldTraits<E>::Real;
template <class E>
inline constexpr bool kIsComplex = !std::is_same_v<E, RealOf<E>>;
/// The real numbers in an element.
template <class E>
inline constexpr std::size_t kParts = kIsComplex<E> ? 2 : 1;

template <class E>
HWY_INLINE E zero() {
  return E(RealOf<E>(0));
}

/// The real part for `index` 0, and the imaginary part for 1.
template <class E>
HWY_INLINE auto& component(E& value, std::size_t index) {
  if constexpr (kIsComplex<std::remove_const_t<E>>) {
    return index == 0 ? value.re : value.im;
  } else {
    return value;
  }
}

// clang-format off
template <class T> HWY_INLINE Lane<T> real(Lane<T> a) { return a; }
template <class T> HWY_INLINE Lane<T> conj(Lane<T> a) { return a; }
template <class T> HWY_INLINE Lane<T> norm(Lane<T> a) { return a * a; }
template <class V> HWY_INLINE V real(Complex<V> a) { return a.re; }
template <class V> HWY_INLINE Complex<V> conj(Complex<V> a) { return {a.re, -a.im}; }
template <class V> HWY_INLINE V norm(Complex<V> a) { return mul_add(a.re, a.re, a.im * a.im); }

template <class V> HWY_INLINE Complex<V> operator-(Complex<V> a) { return {-a.re, -a.im}; }
template <class V> HWY_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) { return {a.re + b.re, a.im + b.im}; }
template <class V> HWY_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) { return {a.re - b.re, a.im - b.im}; }
template <class V> HWY_INLINE Complex<V> operator*(Complex<V> a, std::type_identity_t<V> b) { return {a.re * b, a.im * b}; }
// clang-format on

template <class V>
HWY_INLINE Complex<V> select(MaskOf<V> condition, Complex<V> yes, Complex<V> no) {
  return {select(condition, yes.re, no.re), select(condition, yes.im, no.im)};
}

/// a * b + c, for a real b.
template <class V>
HWY_INLINE Complex<V> mul_add(Complex<V> a, std::type_identity_t<V> b, Complex<V> c) {
  return {mul_add(a.re, b, c.re), mul_add(a.im, b, c.im)};
}

/// a * b + c.
template <class V>
HWY_INLINE Complex<V> mul_add(Complex<V> a, Complex<V> b, Complex<V> c) {
  return {neg_mul_add(a.im, b.im, mul_add(a.re, b.re, c.re)),
          mul_add(a.im, b.re, mul_add(a.re, b.im, c.im))};
}

/// c - a * b.
template <class V>
HWY_INLINE Complex<V> neg_mul_add(Complex<V> a, Complex<V> b, Complex<V> c) {
  return {mul_add(a.im, b.im, neg_mul_add(a.re, b.re, c.re)),
          neg_mul_add(a.im, b.re, neg_mul_add(a.re, b.im, c.im))};
}

/// conj(a) * b + c.
template <class E>
HWY_INLINE E conj_mul_add(E a, E b, E c) {
  if constexpr (kIsComplex<E>) {
    return {mul_add(a.im, b.im, mul_add(a.re, b.re, c.re)),
            neg_mul_add(a.im, b.re, mul_add(a.re, b.im, c.im))};
  } else {
    return mul_add(a, b, c);
  }
}

/// c - conj(a) * b.
template <class E>
HWY_INLINE E conj_neg_mul_add(E a, E b, E c) {
  if constexpr (kIsComplex<E>) {
    return {neg_mul_add(a.im, b.im, neg_mul_add(a.re, b.re, c.re)),
            mul_add(a.im, b.re, neg_mul_add(a.re, b.im, c.im))};
  } else {
    return neg_mul_add(a, b, c);
  }
}

/// |a|^2 + c.
template <class E>
HWY_INLINE RealOf<E> norm_add(E a, RealOf<E> c) {
  if constexpr (kIsComplex<E>) {
    return mul_add(a.im, a.im, mul_add(a.re, a.re, c));
  } else {
    return mul_add(a, a, c);
  }
}

/// The weight `damping` on the old value and the rest on the new one.
template <class E>
HWY_INLINE E damp(E old, E proposed, RealOf<E> damping) {
  return mul_add(old, damping, proposed * (1 - damping));
}

UNMIX_KERNEL_END
