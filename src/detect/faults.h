// What went wrong in each lane.
#pragma once

#include "detect/job.h"
#include "simd/complex.h"

UNMIX_KERNEL_BEGIN

using namespace detection;

/// Each lane's status. The first fault found stands.
template <class V>
struct Faults {
  HWY_INLINE void require(MaskOf<V> holds, Status otherwise) {
    code = select(holds | (code > 0), code, static_cast<int>(otherwise));
  }

  /// In single precision these lanes are solved again in double; in double they pass.
  HWY_INLINE void require_for_single(MaskOf<V> holds) {
    if constexpr (kIsSingle<V>) require(holds, Status::kSingular);
  }

  V code;
};

/// The rounding error of a solve is about epsilon times this ratio, C_ii A_ii. Beyond the limit
/// single precision hands over to double, and double calls the matrix singular.
template <class V>
inline constexpr double kMaxVarianceInflation = kIsSingle<V> ? 1e4 : 1e14;

/// Whether double precision may succeed where single ended with this status.
constexpr bool is_failure_of_precision(Status status) {
  return status == Status::kInvalidInput || status == Status::kSingular;
}

/// The sum of |re| + |im|: a size that cannot underflow, and that a NaN or infinity spoils.
template <class E>
HWY_INLINE RealOf<E> magnitude(const E* values, std::size_t count) {
  using V = RealOf<E>;
  const V* parts = reinterpret_cast<const V*>(values);
  const std::size_t size = count * kParts<E>;
  V even = size % 2 == 1 ? abs(parts[size - 1]) : V(0);
  V odd = 0;
  for (std::size_t i = 0; i + 1 < size; i += 2) {
    even += abs(parts[i]);
    odd += abs(parts[i + 1]);
  }
  return even + odd;
}

UNMIX_KERNEL_END
