// The LMMSE posterior as a chain: each unknown given those before it, the surest first (V-BLAST).
#pragma once

#include "detect/linear_step.h"
#include "simd/bits.h"

UNMIX_KERNEL_BEGIN

/// The mean at a depth is `offset` plus the `feedback` of each earlier depth times its value.
template <class V>
class Ordering {
  using B = Bits<typename V::Scalar>;

 public:
  Ordering(std::size_t size, Scratch& scratch)
      : unknown(scratch.take<V>(size)),
        depth_of(scratch.take<V>(size)),
        variance(scratch.take<V>(size)),
        offset(scratch.take<V>(size)),
        size_(size),
        covariance_(scratch.take<V>(size * size)),
        columns_(scratch.take<V>(size * size)),
        feedback_(scratch.take<V>(size * size)),
        diagonal_(scratch.take<V>(size)),
        left_(scratch.take<V>(size)),
        work_(scratch.take<V>(size)) {}

  /// A Cholesky factorisation of the covariance, pivoted on its smallest diagonal in each lane.
  void order(const InverseFactor<V>& factor) {
    factor.inverse(covariance_);
    for (std::size_t i = 0; i < size_; ++i) {
      left_[i] = diagonal_[i] = covariance_[i * size_ + i];
      depth_of[i] = B::of(0);
    }
    for (std::size_t depth = 0; depth < size_; ++depth) {
      choose_pivot(depth);
      for (std::size_t k = 0; k < depth; ++k)
        work_[k] = B::gather(columns_ + k * size_, unknown[depth]);
      eliminate(depth);
      invert_row(depth);
    }
  }

  /// For the posterior mean of this block's y.
  void centre(const V* mean) {
    for (std::size_t depth = 0; depth < size_; ++depth) {
      V sum = work_[depth] = B::gather(mean, unknown[depth]);
      for (std::size_t k = 0; k < depth; ++k) sum = neg_mul_add(feedback(depth)[k], work_[k], sum);
      offset[depth] = sum;
    }
  }

  V* feedback(std::size_t depth) const { return feedback_ + depth * size_; }

  V* const unknown;   ///< At each depth, as bits
  V* const depth_of;  ///< Each unknown, as bits
  V* const variance;  ///< At each depth, over that of the noise
  V* const offset;

 private:
  static constexpr double kTaken = 1e37;

  void choose_pivot(std::size_t depth) {
    V least = left_[0];
    V index = 0;
    for (std::size_t i = 1; i < size_; ++i) {
      // The two axes of a stream tie exactly, and rounding must not choose between them.
      const auto better = left_[i] < neg_mul_add(abs(least), 0.005, least);
      index = select(better, i, index);
      least = select(better, left_[i], least);
    }
    for (std::size_t i = 0; i < size_; ++i) {
      depth_of[i] = select(equal(index, i), B::of(depth), depth_of[i]);
      left_[i] = select(equal(index, i), kTaken, left_[i]);
    }
    unknown[depth] = B::from_number(index, 10);
    const V rounding = 4 * std::numeric_limits<typename V::Scalar>::epsilon();
    variance[depth] = max(least, rounding * B::gather(diagonal_, unknown[depth]));
  }

  /// `work_` holds the pivot's entries of the earlier columns.
  void eliminate(std::size_t depth) {
    V* const column = columns_ + depth * size_;
    for (std::size_t i = 0; i < size_; ++i)
      column[i] = B::gather(covariance_ + i * size_, unknown[depth]);
    for (std::size_t k = 0; k < depth; ++k) {
      const V weight = work_[k] * variance[k];
      const V* const earlier = columns_ + k * size_;
      for (std::size_t i = 0; i < size_; ++i)
        column[i] = neg_mul_add(earlier[i], weight, column[i]);
    }
    const V inverse = 1 / variance[depth];
    for (std::size_t i = 0; i < size_; ++i) {
      const V scaled = select(left_[i] < kTaken, column[i] * inverse, 0);
      left_[i] = neg_mul_add(scaled, column[i], left_[i]);
      column[i] = scaled;
    }
  }

  /// From the feedback of the earlier innovations to that of the earlier values.
  void invert_row(std::size_t depth) {
    V* const row = feedback(depth);
    std::copy_n(work_, depth, row);
    for (std::size_t k = 1; k < depth; ++k) {
      const V weight = work_[k];
      const V* const earlier = feedback(k);
      for (std::size_t j = 0; j < k; ++j) row[j] = neg_mul_add(earlier[j], weight, row[j]);
    }
  }

  std::size_t size_;
  V* covariance_;
  V* columns_;
  V* feedback_;
  V* diagonal_;
  V* left_;  ///< Each unknown's variance, given the depths so far
  V* work_;
};

UNMIX_KERNEL_END
