// A vector register that reads like a scalar. Kernels are templates over this type.
//
// Every header that handles lanes sits between UNMIX_KERNEL_BEGIN and UNMIX_KERNEL_END. That
// enables the instruction set for its functions alone, so no shared inline function, such as the
// standard library's, is ever compiled for a CPU that may not be there.
#pragma once

#ifdef UNMIX_PLAIN_LANE
#include "simd/plain.h"
#else
#include <hwy/highway.h>
#endif

#include <cstddef>
#include <limits>
#include <type_traits>

#include "core/host_device.h"
#include "core/isa.h"

#define UNMIX_KERNEL_BEGIN \
  HWY_BEFORE_NAMESPACE();  \
  namespace unmix::HWY_NAMESPACE {
#define UNMIX_KERNEL_END \
  }                      \
  HWY_AFTER_NAMESPACE();
#define UNMIX_INLINE __attribute__((always_inline))
#ifdef UNMIX_NO_UNROLL  // Instrumented builds would take many times longer
#define UNMIX_UNROLL
#elif defined(__CUDACC__)  // nvcc unrolls fixed loops by itself
#define UNMIX_UNROLL
#else
#define UNMIX_UNROLL _Pragma("GCC unroll 32")
#endif
#define UNMIX_FOR(index, begin, end) \
  UNMIX_UNROLL                       \
  for (std::size_t index = (begin); index < (end); ++index)

UNMIX_KERNEL_BEGIN

#ifdef UNMIX_PLAIN_LANE
template <class T>
inline constexpr std::size_t kLanes = 1;
inline constexpr std::size_t kVectorRegisters = 32;
#else
namespace hn = hwy::HWY_NAMESPACE;
inline constexpr Isa kIsa = Isa::UNMIX_ISA;
template <class T>
inline constexpr std::size_t kLanes = vector_bytes(kIsa) / sizeof(T);
inline constexpr std::size_t kVectorRegisters = kIsa == Isa::kAvx512 || HWY_ARCH_ARM_A64 ? 32 : 16;
#endif

template <class T>
struct Lane {
  using Scalar = T;
  using Tag = hn::FixedTag<T, kLanes<T>>;
  using Raw = hn::Vec<Tag>;
  static constexpr std::size_t kWidth = kLanes<T>;

  Lane() = default;
  HWY_INLINE Lane(Raw value) : raw(value) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> HWY_INLINE Lane(Number value)
      : raw(hn::Set(Tag{}, static_cast<T>(value))) {}

  static HWY_INLINE Lane load(const T* source) { return hn::LoadU(Tag{}, source); }
  HWY_INLINE void store(T* destination) const { hn::StoreU(raw, Tag{}, destination); }

  Raw raw;
};

template <class T>
struct Mask {
  hn::Mask<typename Lane<T>::Tag> raw;
};

template <class V>
using MaskOf = Mask<typename V::Scalar>;

template <class>
inline constexpr bool kIsLane = false;
template <class T>
inline constexpr bool kIsLane<Lane<T>> = true;

/// Two lanes, or a lane and a number.
template <class A, class B>
concept LaneOperands = (kIsLane<A> && (std::is_same_v<A, B> || std::is_arithmetic_v<B>)) ||
                       (std::is_arithmetic_v<A> && kIsLane<B>);
template <class A, class B>
using CommonLane = std::conditional_t<kIsLane<A>, A, B>;

#define UNMIX_LANE_BINARY(Result, name, operation)             \
  template <class A, class B, class V = CommonLane<A, B>>      \
  requires LaneOperands<A, B> HWY_INLINE auto name(A a, B b) { \
    return Result{hn::operation(V(a).raw, V(b).raw)};          \
  }
UNMIX_LANE_BINARY(V, operator+, Add)
UNMIX_LANE_BINARY(V, operator-, Sub)
UNMIX_LANE_BINARY(V, operator*, Mul)
UNMIX_LANE_BINARY(V, operator/, Div)
UNMIX_LANE_BINARY(V, min, Min)
UNMIX_LANE_BINARY(V, max, Max)
UNMIX_LANE_BINARY(MaskOf<V>, operator<, Lt)
UNMIX_LANE_BINARY(MaskOf<V>, operator<=, Le)
UNMIX_LANE_BINARY(MaskOf<V>, operator>, Gt)
UNMIX_LANE_BINARY(MaskOf<V>, operator>=, Ge)
UNMIX_LANE_BINARY(MaskOf<V>, equal, Eq)
#undef UNMIX_LANE_BINARY

template <class T>
using LaneLike = std::type_identity_t<Lane<T>>;

// clang-format off
template <class T> HWY_INLINE Lane<T> operator-(Lane<T> a) { return hn::Neg(a.raw); }
template <class T> HWY_INLINE void operator+=(Lane<T>& a, LaneLike<T> b) { a = a + b; }
template <class T> HWY_INLINE void operator*=(Lane<T>& a, LaneLike<T> b) { a = a * b; }
template <class T> HWY_INLINE Lane<T> abs(Lane<T> a) { return hn::Abs(a.raw); }
template <class T> HWY_INLINE Lane<T> round(Lane<T> a) { return hn::Round(a.raw); }
template <class T> HWY_INLINE Lane<T> floor(Lane<T> a) { return hn::Floor(a.raw); }
template <class T> HWY_INLINE Lane<T> sqrt(Lane<T> a) { return hn::Sqrt(a.raw); }
template <class T> HWY_INLINE Lane<T> swap_parts(Lane<T> a) { return hn::Reverse2(typename Lane<T>::Tag{}, a.raw); }
template <class T> HWY_INLINE Mask<T> is_finite(Lane<T> a) { return {hn::IsFinite(a.raw)}; }

template <class T> HWY_INLINE Mask<T> operator&(Mask<T> a, Mask<T> b) { return {hn::And(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> operator|(Mask<T> a, Mask<T> b) { return {hn::Or(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> operator!(Mask<T> a) { return {hn::Not(a.raw)}; }
template <class T> HWY_INLINE bool any(Mask<T> a) { return !hn::AllFalse(typename Lane<T>::Tag{}, a.raw); }
// clang-format on

template <class T>
HWY_INLINE Lane<T> select(Mask<T> condition, LaneLike<T> yes, LaneLike<T> no) {
  return hn::IfThenElse(condition.raw, yes.raw, no.raw);
}

template <class T>
HWY_INLINE Lane<T> clamp(Lane<T> value, LaneLike<T> low, LaneLike<T> high) {
  return min(max(value, low), high);
}

/// `magnitude`, which must not be negative, with the sign of `sign`.
template <class T>
HWY_INLINE Lane<T> with_sign_of(Lane<T> sign, Lane<T> magnitude) {
  return hn::CopySignToAbs(magnitude.raw, sign.raw);
}

/// a * b + c. The build fuses nothing by itself, so that equal source gives equal bits.
template <class T>
HWY_INLINE Lane<T> mul_add(Lane<T> a, LaneLike<T> b, LaneLike<T> c) {
  return hn::MulAdd(a.raw, b.raw, c.raw);
}

/// c - a * b.
template <class T>
HWY_INLINE Lane<T> neg_mul_add(Lane<T> a, LaneLike<T> b, LaneLike<T> c) {
  return hn::NegMulAdd(a.raw, b.raw, c.raw);
}

template <class V>
inline constexpr bool kIsSingle = std::is_same_v<typename V::Scalar, float>;

UNMIX_KERNEL_END
