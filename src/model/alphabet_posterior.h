// The scalar step for an unknown that lies on an alphabet.
#pragma once

#include "model/alphabet.h"
#include "simd/complex.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

/// The message exp(2 Re(conj(shift) x) - precision |x|^2): a complex Gaussian of mean
/// shift / precision and variance 1 / precision, or a real one of half that variance.
/// In this form "nothing known" is plain zeros.
template <class E>
struct Gaussian {
  E shift;
  RealOf<E> precision;
};

template <class E>
HWY_INLINE Gaussian<E> widened(const Gaussian<E>& message, RealOf<E> share_of_precision) {
  return {message.shift * share_of_precision, message.precision * share_of_precision};
}

template <class E>
struct Moments {
  E mean;
  RealOf<E> variance;
};

template <class E, class Point>
HWY_INLINE E value_of(const Point& point) {
  if constexpr (kIsComplex<E>) {
    return E(point.re, point.im);
  } else {
    return E(point.re);
  }
}

/// Log-weights of the values of an alphabet: evidence from the channel, and the bits' priors.
/// It is a view: `work` has room for one lane a value.
template <class E>
class AlphabetPosterior {
  using V = RealOf<E>;
  using T = typename V::Scalar;

 public:
  /// `prior_llr` holds the LLRs of the whole symbol, or is null.
  HWY_INLINE AlphabetPosterior(const Alphabet<T>& alphabet, const V* prior_llr, V* work)
      : alphabet_(alphabet),
        points_(alphabet.points.data()),
        size_(alphabet.points.size()),
        prior_llr_(prior_llr),
        weight_(work) {}

  HWY_INLINE void score(const Gaussian<E>& message, V* evidence) const {
    const E twice = message.shift + message.shift;
    for (std::size_t j = 0; j < size_; ++j) {
      const V linear = real(conj_mul_add(twice, value_of<E>(points_[j]), zero<E>()));
      evidence[j] = mul_sub(message.precision, points_[j].energy, linear);
    }
  }

  /// ln P(value j), less a constant, from the bits other than `skipped`. Counting only what the
  /// disfavoured bits cost keeps a certain bit from swamping the other terms.
  HWY_INLINE V log_prior(std::size_t j, std::size_t skipped = kMaxBitsPerSymbol) const {
    constexpr double kCertain = 1e30;
    V sum = 0;
    if (prior_llr_ == nullptr) return sum;
    for (std::size_t bit = 0; bit < alphabet_.bit_position.size(); ++bit) {
      const V llr = prior_llr_[alphabet_.bit_position[bit]];
      if (bit != skipped) sum += clamp(has_bit(j, bit) ? llr : -llr, -kCertain, 0);
    }
    return sum;
  }

  /// Weighs the values for the queries below. `evidence` may be the work array itself.
  HWY_INLINE void weigh(const V* evidence) {
    V peak = std::numeric_limits<T>::lowest();
    for (std::size_t j = 0; j < size_; ++j) {
      weight_[j] = prior_llr_ == nullptr ? evidence[j] : evidence[j] + log_prior(j);
      peak = max(peak, weight_[j]);
    }
    for (std::size_t j = 0; j < size_; ++j) weight_[j] = exp(weight_[j] - peak);
  }

  HWY_INLINE Moments<E> moments() const {
    V total = 0;
    E sum = zero<E>();
    for (std::size_t j = 0; j < size_; ++j) {
      total += weight_[j];
      sum = mul_add(value_of<E>(points_[j]), weight_[j], sum);
    }
    const V normaliser = 1 / total;
    const E mean = sum * normaliser;
    V spread = 0;
    for (std::size_t j = 0; j < size_; ++j) {
      spread = mul_add(norm(value_of<E>(points_[j]) - mean), weight_[j], spread);
    }
    return {mean, spread * normaliser};
  }

  HWY_INLINE Moments<E> moments_given(const Gaussian<E>& message) {
    score(message, weight_);
    weigh(weight_);
    return moments();
  }

  HWY_INLINE V likeliest_label() const {
    V label = 0;
    for (std::size_t j = size_; j-- > 0;) label = select(weight_[j] >= 1, points_[j].label, label);
    return label;
  }

  /// The LLR of `bit` without its own prior, from the likeliest value on either side.
  HWY_INLINE V max_log_extrinsic(const V* evidence, std::size_t bit) const {
    return peak_of(evidence, bit, true) - peak_of(evidence, bit, false);
  }

  /// The same from all values. Call `weigh` first.
  HWY_INLINE V extrinsic(const V* evidence, std::size_t bit) const {
    if (prior_llr_ != nullptr) return rescaled_extrinsic(evidence, bit);
    V ones = 0;
    V zeros = 0;
    for (std::size_t j = 0; j < size_ / 2; ++j) {
      ones += weight_[with_bit(j, bit, true)];
      zeros += weight_[with_bit(j, bit, false)];
    }
    // The shared weights serve unless the losing side is near their underflow.
    constexpr double kSmallestSum = kIsSingle<V> ? 1e-24 : 1e-240;
    const auto lost = min(ones, zeros) < kSmallestSum;
    const V llr = log(ones / zeros);
    return any(lost) ? select(lost, rescaled_extrinsic(evidence, bit), llr) : llr;
  }

 private:
  static bool has_bit(std::size_t j, std::size_t bit) { return ((j >> bit) & 1U) != 0; }

  /// The n-th index whose `bit` has `value`.
  static std::size_t with_bit(std::size_t n, std::size_t bit, bool value) {
    const std::size_t place = std::size_t{1} << bit;
    return n + (n & ~(place - 1)) + (value ? place : 0);
  }

  HWY_INLINE V without_own_prior(const V* evidence, std::size_t j, std::size_t bit) const {
    return prior_llr_ == nullptr ? evidence[j] : evidence[j] + log_prior(j, bit);
  }

  HWY_INLINE V peak_of(const V* evidence, std::size_t bit, bool value) const {
    V peak = without_own_prior(evidence, with_bit(0, bit, value), bit);
    for (std::size_t n = 1; n < size_ / 2; ++n) {
      peak = max(peak, without_own_prior(evidence, with_bit(n, bit, value), bit));
    }
    return peak;
  }

  /// Sums each side relative to its own peak, so that neither underflows.
  V rescaled_extrinsic(const V* evidence, std::size_t bit) const {
    const V peak_one = peak_of(evidence, bit, true);
    const V peak_zero = peak_of(evidence, bit, false);
    V ones = 0;
    V zeros = 0;
    for (std::size_t n = 0; n < size_ / 2; ++n) {
      ones += exp(without_own_prior(evidence, with_bit(n, bit, true), bit) - peak_one);
      zeros += exp(without_own_prior(evidence, with_bit(n, bit, false), bit) - peak_zero);
    }
    return peak_one - peak_zero + log(ones / zeros);
  }

  const Alphabet<T>& alphabet_;
  const typename Alphabet<T>::Point* points_;
  std::size_t size_;
  const V* prior_llr_;
  V* weight_;
};

UNMIX_KERNEL_END
