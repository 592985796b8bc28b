// The scalar step for an unknown that lies on an alphabet.
#pragma once

#include "model/alphabet.h"
#include "model/log_sum.h"
#include "model/message.h"

UNMIX_KERNEL_BEGIN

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
      evidence[j] = neg_mul_add(message.precision, points_[j].energy, linear);
    }
  }

  /// ln P(value j), less a constant.
  HWY_INLINE V log_prior(std::size_t j) const {
    V sum = 0;
    if (prior_llr_ == nullptr) return sum;
    for (std::size_t bit = 0; bit < alphabet_.bit_position.size(); ++bit) {
      sum += bit_log_prior(bit, ((j >> bit) & 1U) != 0);
    }
    return sum;
  }

  /// Weighs the values for the queries below, and returns the largest log-weight. `evidence` may be
  /// the work array itself.
  HWY_INLINE V weigh(const V* evidence) {
    V peak = std::numeric_limits<T>::lowest();
    for (std::size_t j = 0; j < size_; ++j) {
      weight_[j] = prior_llr_ == nullptr ? evidence[j] : evidence[j] + log_prior(j);
      peak = max(peak, weight_[j]);
    }
    for (std::size_t j = 0; j < size_; ++j) weight_[j] = exp(weight_[j] - peak);
    return peak;
  }

  /// ln of the sum of evidence times prior.
  HWY_INLINE V log_normaliser(const V* evidence) {
    const V peak = weigh(evidence);
    V total = 0;
    for (std::size_t j = 0; j < size_; ++j) total += weight_[j];
    return peak + log(total);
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

  /// Writes each bit's LLR, without that bit's own prior, to its position in `llr`. Bits are summed
  /// out one at a time, which takes under three exponentials a value. `work` holds two a value.
  HWY_INLINE void extrinsics(const V* evidence, bool exact, LogSum<V>* work, V* llr) const {
    LogSum<V>* const table = work;
    LogSum<V>* const rest = work + size_;
    for (std::size_t j = 0; j < size_; ++j) table[j] = {evidence[j], 1};
    const std::size_t bits = alphabet_.bit_position.size();
    for (std::size_t bit = 0, count = size_; bit < bits; ++bit, count /= 2) {
      const LogSum<V>* sides = table;
      for (std::size_t top = bits - 1, half = count / 2; top > bit; --top, half /= 2) {
        for (std::size_t j = 0; j < half; ++j)
          rest[j] = sum_out(top, sides[j], sides[j + half], exact);
        sides = rest;
      }
      const V difference = sides[1].peak - sides[0].peak;
      llr[alphabet_.bit_position[bit]] =
          exact && size_ > 2 ? difference + log(sides[1].sum / sides[0].sum) : difference;
      for (std::size_t j = 0; count > 2 && j < count / 2; ++j) {
        table[j] = sum_out(bit, table[2 * j], table[2 * j + 1], exact);
      }
    }
  }

 private:
  /// Counting only what the disfavoured value costs keeps a certain bit from swamping other terms.
  HWY_INLINE V bit_log_prior(std::size_t bit, bool value) const {
    constexpr double kCertain = 1e30;
    const V llr = prior_llr_[alphabet_.bit_position[bit]];
    return clamp(value ? llr : -llr, -kCertain, 0);
  }

  HWY_INLINE LogSum<V> sum_out(std::size_t bit, const LogSum<V>& zero, const LogSum<V>& one,
                               bool exact) const {
    if (prior_llr_ == nullptr) return log_add(zero, one, exact);
    return log_add(shifted(zero, bit_log_prior(bit, false)), shifted(one, bit_log_prior(bit, true)),
                   exact);
  }

  const Alphabet<T>& alphabet_;
  const typename Alphabet<T>::Point* points_;
  std::size_t size_;
  const V* prior_llr_;
  V* weight_;
};

UNMIX_KERNEL_END
