// The LLRs of square QAM with the labels of 3GPP TS 38.211 section 5.1, in closed form.
//
// An axis has levels d apart. A message about it has slope s = 2 d shift and curvature
// p = d^2 precision, and peaks s / 2p spacings from the middle. Let r = e^-|s|.
//
//   1. The first bit is the sign. With f levels between the middle and the nearest level, its
//      max-log LLR has the size (f + 1) (|s| - f p).
//   2. On the far side, level j from the middle weighs r^j e^(-p j (j + 1)) times the first.
//   3. The other bits are the same on both sides, so the axis folds in half: they are the bits of
//      an axis of half the levels, with slope |s| - p levels / 2. Each level then also stands for
//      its mirror image, which weighs r^(2j + 1) times as much.
//
// Every sum starts from its own largest term, so none underflows at any SNR.
#pragma once

#include <algorithm>

#include "model/alphabet.h"
#include "model/message.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

template <class V, std::size_t kAllBits>
class GrayAxis {
  using T = typename V::Scalar;
  static constexpr std::size_t kLevels = std::size_t{1} << kAllBits;

 public:
  HWY_INLINE explicit GrayAxis(V curvature)
      : curvature_(curvature), half_inverse_(0.5 / (curvature + std::numeric_limits<T>::min())) {}

  /// Writes to every second entry of `llr`. `slope` has the sign of the first LLR.
  template <std::size_t kBits = kAllBits>
  HWY_INLINE void max_log_llrs(V slope, V* llr) const {
    *llr = kBits <= 2 ? max_log<kBits>(slope) : with_sign_of(slope, max_log<kBits>(abs(slope)));
    if constexpr (kBits > 1) max_log_llrs<kBits - 1>(folded<kBits>(abs(slope)), llr + 2);
  }

  /// Before `exact_llrs`.
  HWY_INLINE void prepare_sums() {
    decay_[0] = ratio(curvature_ + curvature_);
    UNMIX_FOR(j, 1, kLevels / 2) decay_[j] = product(decay_[j - 1], decay_[0]);
  }

  HWY_INLINE void exact_llrs(V slope, V* llr) const { sum_levels<kAllBits>(slope, nullptr, llr); }

 private:
  /// Far below the rounding of a sum that starts at 1, and the product of two is a normal number.
  static constexpr double kLeastRatio = kIsSingle<V> ? 1e-12 : 1e-30;

  static HWY_INLINE V ratio(V nats) { return weight_of(-nats, kIsSingle<V> ? -27 : -69); }
  static HWY_INLINE V product(V a, V b) { return max(a * b, kLeastRatio); }

  /// Eq. 1. Up to four levels it holds for a slope of either sign.
  template <std::size_t kBits>
  HWY_INLINE V max_log(V size) const {
    if constexpr (kBits <= 2) {
      return kBits == 1 ? size : (size + size) - clamp(size, -2 * curvature_, 2 * curvature_);
    } else {
      const V between = min(floor(size * half_inverse_), (1U << (kBits - 1)) - 1);
      const V each = neg_mul_add(between, curvature_, size);
      return mul_add(between, each, each);
    }
  }

  /// Eq. 3.
  template <std::size_t kBits>
  HWY_INLINE V folded(V size) const {
    return size - curvature_ * (1U << (kBits - 1));
  }

  /// `images` is what each level stands for, as a multiple of itself. Returns the sum of all
  /// weights, over that of the nearest level.
  template <std::size_t kBits>
  HWY_INLINE V sum_levels(V slope, const V* images, V* llr) const {
    constexpr std::size_t kHalf = std::size_t{1} << (kBits - 1);
    const V size = abs(slope);
    const V r = ratio(size);
    const V square = product(r, r);
    V far[kHalf];
    V merged[kHalf];
    V power = r;
    UNMIX_FOR(j, 0, kHalf) {  // Eq. 3
      V near = far[j] = 1;
      if constexpr (kBits < kAllBits) {
        near = select(slope > 0, images[kHalf + j], images[kHalf - 1 - j]);
        far[j] = select(slope > 0, images[kHalf - 1 - j], images[kHalf + j]);
      }
      merged[j] = mul_add(far[j], power, near);
      power = product(power, square);
    }
    V far_sum = far[kHalf - 1];
    UNMIX_FOR(back, 1, kHalf) {  // Eq. 2
      const std::size_t j = kHalf - 1 - back;
      far_sum = mul_add(far_sum, r * decay_[j], far[j]);
    }
    const V nearest = max_log<kBits>(size);
    const V far_weight = kBits == 1 ? r : ratio(nearest);
    V total = merged[0];
    if constexpr (kBits > 1) total = sum_levels<kBits - 1>(folded<kBits>(size), merged, llr + 2);
    const V near_sum = neg_mul_add(far_sum, far_weight, total);
    *llr = with_sign_of(slope, V(1)) * (nearest + log_ratio(near_sum, far_sum));
    return total;
  }

  V curvature_;
  V half_inverse_;
  V decay_[kLevels / 2];  ///< e^(-2 p (j + 1))
};

/// What the level nearest a message adds to the index of the symbol, if its axis is the imaginary
/// one; on the real axis it adds twice that. The bits are the signs of Eq. 3.
template <class V, class T>
HWY_INLINE V gray_label(const PamGrid<T>& grid, const Gaussian<V>& message) {
  const V curvature = message.precision * (grid.spacing * grid.spacing);
  V slope = message.shift * (-2 * grid.spacing);
  V label = 0;
  for (int half = (grid.steps + 1) / 2; half > 0; half /= 2) {
    label = mul_add(label, 4, select(slope > 0, 1, 0));
    slope = abs(slope) - curvature * half;
  }
  return label;
}

/// Messages about one axis (`E` real) or both, and where their LLRs go.
template <class E>
struct GrayMessages {
  const Gaussian<E>* messages;
  RealOf<E>* llr;
  std::size_t count = 1;
  std::size_t stride = 0;
  std::size_t llr_stride = 0;
  std::size_t held = 1;  ///< Runs of this many have the same precision
};

template <bool kExact, std::size_t kBits, class E, class V = RealOf<E>>
HWY_NOINLINE V gray_llrs(V spacing, const GrayMessages<E>& batch) {
  auto [message, llr, count, stride, llr_stride, held] = batch;
  const V to_slope = -2 * spacing;
  V squares = 0;
  for (std::size_t first = 0; first < count; first += held) {
    const V curvature = message->precision * (spacing * spacing);
    GrayAxis<V, kBits> axis(curvature);
    if constexpr (kExact) axis.prepare_sums();
    squares = norm_add(curvature, squares);
    for (std::size_t i = 0; i < held; ++i, message += stride, llr += llr_stride) {
      const E slopes = message->shift * to_slope;
      squares = norm_add(slopes, squares);
      for (std::size_t part = 0; part < kParts<E>; ++part) {
        if constexpr (kExact) {
          axis.exact_llrs(component(slopes, part), llr + part);
        } else {
          axis.max_log_llrs(component(slopes, part), llr + part);
        }
      }
    }
  }
  return squares;
}

template <std::size_t kBits = 1, class E, class T>
HWY_INLINE RealOf<E> gray_llrs_by_size(const Alphabet<T>& axis, bool exact,
                                       const GrayMessages<E>& batch) {
  if constexpr ((std::size_t{1} << 2 * kBits) < Constellation::kMaxPoints) {
    if (axis.bit_position.size() > kBits) return gray_llrs_by_size<kBits + 1>(axis, exact, batch);
  }
  const RealOf<E> spacing = axis.grid->spacing;
  if constexpr (kBits > 1) {  // With two levels, max-log is exact
    if (exact) return gray_llrs<true, kBits>(spacing, batch);
  }
  return gray_llrs<false, kBits>(spacing, batch);
}

/// Returns a sum of the messages' squares. While that is finite, so are all the LLRs.
template <class E>
HWY_NOINLINE RealOf<E> gray_qam_llrs(const Alphabet<typename RealOf<E>::Scalar>& axis, bool exact,
                                     const GrayMessages<E>& batch) {
  return gray_llrs_by_size(axis, exact, batch);
}

#ifndef UNMIX_PLAIN_LANE
// These take long to compile, so gray_qam_kernel.cpp does it once for all the solvers.
#define UNMIX_GRAY_QAM_INSTANCES(prefix, T)                                             \
  prefix Lane<T> gray_qam_llrs(const Alphabet<T>&, bool, const GrayMessages<Lane<T>>&); \
  prefix Lane<T> gray_qam_llrs(const Alphabet<T>&, bool, const GrayMessages<Complex<Lane<T>>>&);
UNMIX_GRAY_QAM_INSTANCES(extern template, float)
UNMIX_GRAY_QAM_INSTANCES(extern template, double)
#endif

UNMIX_KERNEL_END
