// A block: as many problems as a register has lanes.
#pragma once

#include "detect/job.h"
#include "simd/transpose.h"

UNMIX_KERNEL_BEGIN

using namespace detection;

template <class V>
UNMIX_HD LaneOffsets<V> offsets_of(const Place* block, Operand operand) {
  LaneOffsets<V> offsets;
  for (std::size_t lane = 0; lane < V::kWidth; ++lane) offsets[lane] = block[lane][operand];
  return offsets;
}

template <class E>
UNMIX_HD void load(const Job& job, const Place* block, Operand operand, E* out) {
  load_lanes(job.inputs[operand], offsets_of<RealOf<E>>(block, operand), out);
}

template <class V>
HWY_INLINE bool same_operand(const Place* block, const Place* previous, Operand operand) {
  if (previous == nullptr) return false;
  UNMIX_FOR(lane, 0, V::kWidth) {
    if (block[lane][operand] != previous[lane][operand]) return false;
  }
  return true;
}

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
  MaskOf<V> doubtful;  ///< The lanes that deserve more effort
};

/// Whether double precision may succeed where single ended with this status.
template <class Code>
HWY_INLINE auto is_failure_of_precision(Code code) {
  return (code > 0) & (code < static_cast<int>(Status::kNotConverged));
}

/// The sum of |re| + |im|: a size that cannot underflow, and that a NaN or infinity spoils.
template <class E>
UNMIX_HD RealOf<E> magnitude(const E* values, std::size_t count) {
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
