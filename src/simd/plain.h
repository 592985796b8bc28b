// What lane.h and math.h need of Highway, for a register that holds one plain number. A GPU thread
// is such a lane.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/host_device.h"

#define HWY_NAMESPACE plain
#define HWY_BEFORE_NAMESPACE() static_assert(true)
#define HWY_AFTER_NAMESPACE() static_assert(true)
#define HWY_ATTR
#define HWY_INLINE UNMIX_HD inline
#define HWY_NOINLINE __attribute__((noinline)) UNMIX_HD

namespace unmix::plain {
namespace hn {

template <class T, std::size_t>
struct FixedTag {
  using Scalar = T;
};
template <class T>
struct One {
  T value;
};
template <class Tag>
using Vec = One<typename Tag::Scalar>;
template <class>
using Mask = bool;

// clang-format off
template <class Tag, class T> HWY_INLINE One<T> Set(Tag, T value) { return {value}; }
template <class Tag, class T> HWY_INLINE One<T> LoadU(Tag, const T* source) { return {*source}; }
template <class Tag, class T> HWY_INLINE void StoreU(One<T> a, Tag, T* destination) { *destination = a.value; }

template <class T> HWY_INLINE One<T> Add(One<T> a, One<T> b) { return {a.value + b.value}; }
template <class T> HWY_INLINE One<T> Sub(One<T> a, One<T> b) { return {a.value - b.value}; }
template <class T> HWY_INLINE One<T> Mul(One<T> a, One<T> b) { return {a.value * b.value}; }
template <class T> HWY_INLINE One<T> Div(One<T> a, One<T> b) { return {a.value / b.value}; }
template <class T> HWY_INLINE One<T> Min(One<T> a, One<T> b) { return a.value < b.value ? a : b; }
template <class T> HWY_INLINE One<T> Max(One<T> a, One<T> b) { return a.value > b.value ? a : b; }
template <class T> HWY_INLINE One<T> MulAdd(One<T> a, One<T> b, One<T> c) { return {std::fma(a.value, b.value, c.value)}; }
template <class T> HWY_INLINE One<T> NegMulAdd(One<T> a, One<T> b, One<T> c) { return {std::fma(-a.value, b.value, c.value)}; }
template <class T> HWY_INLINE One<T> Neg(One<T> a) { return {-a.value}; }
template <class T> HWY_INLINE One<T> Abs(One<T> a) { return {std::abs(a.value)}; }
template <class T> HWY_INLINE One<T> Round(One<T> a) { return {std::rint(a.value)}; }
template <class T> HWY_INLINE One<T> Floor(One<T> a) { return {std::floor(a.value)}; }
template <class T> HWY_INLINE One<T> CopySignToAbs(One<T> a, One<T> sign) { return {std::copysign(a.value, sign.value)}; }
template <class T> HWY_INLINE One<T> Sqrt(One<T> a) { return {std::sqrt(a.value)}; }
template <class Tag, class T> HWY_INLINE One<T> Exp(Tag, One<T> a) { return {std::exp(a.value)}; }
template <class Tag, class T> HWY_INLINE One<T> Log(Tag, One<T> a) { return {std::log(a.value)}; }
/// One number has no neighbour to swap with.
template <class Tag, class T> One<T> Reverse2(Tag, One<T>) = delete;

template <class T> HWY_INLINE bool Lt(One<T> a, One<T> b) { return a.value < b.value; }
template <class T> HWY_INLINE bool Le(One<T> a, One<T> b) { return a.value <= b.value; }
template <class T> HWY_INLINE bool Gt(One<T> a, One<T> b) { return a.value > b.value; }
template <class T> HWY_INLINE bool Ge(One<T> a, One<T> b) { return a.value >= b.value; }
template <class T> HWY_INLINE bool Eq(One<T> a, One<T> b) { return a.value == b.value; }
template <class T> HWY_INLINE bool IsFinite(One<T> a) { return std::isfinite(a.value); }
template <class T> HWY_INLINE One<T> IfThenElse(bool condition, One<T> yes, One<T> no) { return condition ? yes : no; }
HWY_INLINE bool And(bool a, bool b) { return a && b; }
HWY_INLINE bool Or(bool a, bool b) { return a || b; }
HWY_INLINE bool Not(bool a) { return !a; }
template <class Tag> HWY_INLINE bool AllFalse(Tag, bool a) { return !a; }
// clang-format on

template <class T>
HWY_INLINE One<T> And(One<T> a, One<T> b) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Bits first;
  Bits second;
  memcpy(&first, &a, sizeof(T));
  memcpy(&second, &b, sizeof(T));
  first &= second;
  memcpy(&a, &first, sizeof(T));
  return a;
}

}  // namespace hn

/// Stands in for `unmix::Scratch`, since a GPU thread has no heap worth using.
class Scratch {
 public:
  UNMIX_HD explicit Scratch(std::byte* memory) : memory_(memory) {}

  template <class T>
  UNMIX_HD T* take(std::size_t count) {
    constexpr std::size_t kAlignment = 16;
    T* const taken = reinterpret_cast<T*>(memory_ + used_);
    used_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    return taken;
  }

  std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::size_t used_ = 0;
};

}  // namespace unmix::plain
