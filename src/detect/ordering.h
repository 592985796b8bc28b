// The LMMSE posterior as a chain: each unknown given those before it, the surest first (V-BLAST).
#pragma once

#include "detect/linear_step.h"
#include "simd/bits.h"

UNMIX_KERNEL_BEGIN

/// The mean at a level is `offset` plus the `pull` of each earlier level times its value.
template <class V>
class Ordering {
  using B = Bits<typename V::Scalar>;

 public:
  Ordering(std::size_t size, Scratch& scratch)
      : unknown(scratch.take<V>(size)),
        level_of(scratch.take<V>(size)),
        variance(scratch.take<V>(size)),
        offset(scratch.take<V>(size)),
        size_(size),
        covariance_(scratch.take<V>(size * size)),
        columns_(scratch.take<V>(size * size)),
        pull_(scratch.take<V>(size * size)),
        diagonal_(scratch.take<V>(size)),
        left_(scratch.take<V>(size)),
        work_(scratch.take<V>(size)) {}

  /// A Cholesky factorisation of the covariance, pivoted on its smallest diagonal in each lane.
  void order(const InverseFactor<V>& factor) {
    factor.inverse(covariance_);
    for (std::size_t i = 0; i < size_; ++i) {
      left_[i] = diagonal_[i] = covariance_[i * size_ + i];
      level_of[i] = B::of(0);
    }
    for (std::size_t level = 0; level < size_; ++level) {
      choose_pivot(level);
      for (std::size_t k = 0; k < level; ++k)
        work_[k] = B::gather(columns_ + k * size_, unknown[level]);
      eliminate(level);
      invert_row(level);
    }
  }

  /// For the posterior mean of this block's y.
  void centre(const V* mean) {
    for (std::size_t level = 0; level < size_; ++level) {
      V sum = work_[level] = B::gather(mean, unknown[level]);
      for (std::size_t k = 0; k < level; ++k) sum = mul_sub(pull(level)[k], work_[k], sum);
      offset[level] = sum;
    }
  }

  V* pull(std::size_t level) const { return pull_ + level * size_; }

  V* const unknown;   ///< At each level, as bits
  V* const level_of;  ///< Each unknown, as bits
  V* const variance;  ///< At each level, over that of the noise
  V* const offset;

 private:
  static constexpr double kTaken = 1e37;

  void choose_pivot(std::size_t level) {
    V least = left_[0];
    V index = 0;
    for (std::size_t i = 1; i < size_; ++i) {
      // The two axes of a stream tie exactly, and rounding must not choose between them.
      const auto better = left_[i] < mul_sub(abs(least), 0.005, least);
      index = select(better, i, index);
      least = select(better, left_[i], least);
    }
    for (std::size_t i = 0; i < size_; ++i) {
      level_of[i] = select(equal(index, i), B::of(level), level_of[i]);
      left_[i] = select(equal(index, i), kTaken, left_[i]);
    }
    unknown[level] = B::from_number(index, 10);
    const V rounding = 4 * std::numeric_limits<typename V::Scalar>::epsilon();
    variance[level] = max(least, rounding * B::gather(diagonal_, unknown[level]));
  }

  /// `work_` holds the pivot's entries of the earlier columns.
  void eliminate(std::size_t level) {
    V* const column = columns_ + level * size_;
    for (std::size_t i = 0; i < size_; ++i)
      column[i] = B::gather(covariance_ + i * size_, unknown[level]);
    for (std::size_t k = 0; k < level; ++k) {
      const V weight = work_[k] * variance[k];
      const V* const earlier = columns_ + k * size_;
      for (std::size_t i = 0; i < size_; ++i) column[i] = mul_sub(earlier[i], weight, column[i]);
    }
    const V inverse = 1 / variance[level];
    for (std::size_t i = 0; i < size_; ++i) {
      const V scaled = select(left_[i] < kTaken, column[i] * inverse, 0);
      left_[i] = mul_sub(scaled, column[i], left_[i]);
      column[i] = scaled;
    }
  }

  /// From the pull of the earlier surprises to that of the earlier values.
  void invert_row(std::size_t level) {
    V* const row = pull(level);
    std::copy_n(work_, level, row);
    for (std::size_t k = 1; k < level; ++k) {
      const V weight = work_[k];
      const V* const earlier = pull(k);
      for (std::size_t j = 0; j < k; ++j) row[j] = mul_sub(earlier[j], weight, row[j]);
    }
  }

  std::size_t size_;
  V* covariance_;
  V* columns_;
  V* pull_;
  V* diagonal_;
  V* left_;  ///< Each unknown's variance, given the levels so far
  V* work_;
};

UNMIX_KERNEL_END
