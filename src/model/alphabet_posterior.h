// The scalar step for an unknown that lies on an alphabet.
#pragma once

#include <bit>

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

/// Weights under e^-least of the largest are not to be trusted. A bit whose other value has no more
/// than that gets the Gaussian message's LLR plus `margin`, and no less than `least`.
template <class V>
struct FarLlr {
  /// Well above the floor of `weight_of`.
  static constexpr double kRange = -0.8 * kLowestExponent<V>;

  V margin;
  V least = kRange;
};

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
    for (std::size_t j = 0; j < size_; ++j) weight_[j] = weight_of(weight_[j] - peak);
    return peak;
  }

  /// The same from a message. Returns the sum of the weights, the largest being 1.
  HWY_INLINE V weigh(const Gaussian<E>& message) {
    score(message, weight_);
    weigh(weight_);
    return total_weight();
  }

  /// Weighs the values, and returns the Kullback-Leibler divergence of their posterior from the
  /// prior.
  HWY_INLINE V divergence_from_prior(const V* evidence) {
    const V peak = weigh(evidence);
    const V total = total_weight();
    V sum = 0;
    V prior_total = 0;
    for (std::size_t j = 0; j < size_; ++j) {
      sum = mul_add(weight_[j], evidence[j] - peak, sum);
      prior_total += prior_llr_ == nullptr ? V(1) : weight_of(log_prior(j));
    }
    return sum / total + log_ratio(prior_total, total);
  }

  HWY_INLINE std::size_t size() const { return size_; }
  HWY_INLINE std::size_t label(std::size_t j) const {
    return static_cast<std::size_t>(points_[j].label);
  }

  /// For a caller with weights of its own.
  HWY_INLINE V& weight(std::size_t j) { return weight_[j]; }

  HWY_INLINE V total_weight() const {
    V even = 0;
    V odd = 0;
    for (std::size_t j = 0; j < size_; j += 2) {
      even += weight_[j];
      odd += weight_[j + 1];
    }
    return even + odd;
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
    weigh(message);
    return moments();
  }

  HWY_INLINE V likeliest_label() const {
    V label = 0;
    V largest = 0;
    for (std::size_t j = 0; j < size_; ++j) {
      label = select(weight_[j] > largest, points_[j].label, label);
      largest = max(largest, weight_[j]);
    }
    return label;
  }

  /// Replaces the max-log LLRs of some Gaussian message, in `llr`, by those of the weights, which
  /// it uses up. This takes no exponential, but cannot see further than the weights do: `far` says
  /// what stands in beyond.
  HWY_INLINE void sum_llrs(const FarLlr<V>& far, bool exact, V* llr) {
    V zeros[kMostBits];
    V ones[kMostBits];
    exact ? sum_by_bit<true>(zeros, ones) : sum_by_bit<false>(zeros, ones);
    const V negligible = weight_of(-far.least);
    for (std::size_t bit = 0; bit < alphabet_.bit_position.size(); ++bit) {
      V& out = llr[alphabet_.bit_position[bit]];
      const V sign = with_sign_of(ones[bit] - zeros[bit], V(1));
      const V beyond = sign * max(max(sign * out, 0) + far.margin, far.least);
      out = select(min(zeros[bit], ones[bit]) < negligible, beyond,
                   log_ratio(max(ones[bit], negligible), max(zeros[bit], negligible)));
    }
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
  static constexpr std::size_t kMostBits = std::countr_zero(Constellation::kMaxPoints);

  /// Sums out the top bit, then the next. With `kExact` off, a sum is its largest term.
  template <bool kExact>
  HWY_INLINE void sum_by_bit(V* zeros, V* ones) {
    const auto join = [](V a, V b) HWY_ATTR UNMIX_INLINE { return kExact ? a + b : max(a, b); };
    V* const weights = weight_;
    for (std::size_t bit = alphabet_.bit_position.size(), half = size_ / 2; bit-- > 0; half /= 2) {
      V low = weights[0];
      V high = weights[half];
      weights[0] = join(low, high);
      for (std::size_t j = 1; j < half; ++j) {
        const V a = weights[j], b = weights[j + half];
        low = join(low, a);
        high = join(high, b);
        weights[j] = join(a, b);
      }
      zeros[bit] = low;
      ones[bit] = high;
    }
  }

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
