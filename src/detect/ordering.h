// The LMMSE posterior as a chain: each unknown given those before it, the surest first (V-BLAST).
#pragma once

#include "detect/linear_step.h"
#include "simd/bits.h"

UNMIX_KERNEL_BEGIN

/// The mean at a depth is `offset` plus the `feedback` of each earlier depth times its value.
template <class E>
class Ordering {
  using V = RealOf<E>;
  using B = Bits<typename V::Scalar>;

 public:
  Ordering(std::size_t size, Scratch& scratch)
      : unknown(scratch.take<V>(size)),
        depth_of(scratch.take<V>(size)),
        variance(scratch.take<V>(size)),
        offset(scratch.take<E>(size)),
        size_(size),
        covariance_(scratch.take<E>(size * size + B::kMostChosen)),
        columns_(scratch.take<E>(size * size + B::kMostChosen)),
        feedback_(scratch.take<E>(size * size + B::kMostChosen)),
        diagonal_(scratch.take<V>(size + B::kMostChosen)),
        left_(scratch.take<V>(size + B::kMostChosen)),
        work_(scratch.take<E>(size)),
        weights_(scratch.take<E>(size)) {
    // Whole groups are read, past the end of a row and of a matrix.
    for (E* matrix : {covariance_, columns_, feedback_})
      std::fill_n(matrix, size * size + B::kMostChosen, zero<E>());
  }

  /// A Cholesky factorisation of the covariance, pivoted on its smallest diagonal in each lane.
  void order(const InverseFactor<E>& factor) {
    factor.inverse(covariance_);
    for (std::size_t i = 0; i < size_; ++i) {
      left_[i] = diagonal_[i] = real(covariance_[i * size_ + i]);
      depth_of[i] = 0;
    }
    for (std::size_t depth = 0; depth < size_; ++depth) {
      choose_pivot(depth);
      for (std::size_t k = 0; k < depth; ++k)
        work_[k] = B::gather(columns_ + k * size_, unknown[depth], size_);
      eliminate(depth);
      invert_row(depth);
    }
  }

  /// For the posterior mean of this block's y.
  void centre(const E* mean) {
    for (std::size_t depth = 0; depth < size_; ++depth) {
      E sum = work_[depth] = B::gather(mean, unknown[depth]);
      for (std::size_t k = 0; k < depth; ++k) sum = neg_mul_add(feedback(depth)[k], work_[k], sum);
      offset[depth] = sum;
    }
  }

  E* feedback(std::size_t depth) const { return feedback_ + depth * size_; }

  V* const unknown;   ///< At each depth, as bits
  V* const depth_of;  ///< Each unknown
  V* const variance;  ///< At each depth, over that of the noise
  E* const offset;

 private:
  static constexpr double kTaken = 1e37;

  /// The index rides in the last bits of each variance, so that the least of them names itself.
  void choose_pivot(std::size_t depth) {
    // The two axes of a stream tie exactly, and rounding must not choose between them.
    constexpr double kHandicap = kIsComplex<E> ? 1 : 1.005;
    const V index_mask = B::low(static_cast<int>(std::bit_width(size_)));
    V least = std::numeric_limits<typename V::Scalar>::max();
    for (std::size_t i = 0; i < size_; ++i) {
      const V left = i % 2 == 1 ? left_[i] * kHandicap : left_[i];
      least = min(B::bit_or(B::and_not(left, index_mask), B::of(i)), least);
    }
    // A lane of NaNs names no unknown.
    const V index = min(B::to_number(B::bit_and(least, index_mask)), size_ - 1);
    unknown[depth] = B::from_number(index, 10);
    const V rounding = 4 * std::numeric_limits<typename V::Scalar>::epsilon();
    variance[depth] = max(B::gather(left_, unknown[depth], size_),
                          rounding * B::gather(diagonal_, unknown[depth], size_));
    V at = 0;
    for (std::size_t i = 0; i < size_; ++i, at += 1) {
      depth_of[i] = select(equal(index, at), depth, depth_of[i]);
      left_[i] = select(equal(index, at), kTaken, left_[i]);
    }
  }

  /// `work_` holds the pivot's entries of the earlier columns.
  void eliminate(std::size_t depth) {
    E* const column = columns_ + depth * size_;
    for (std::size_t i = 0; i < size_; ++i)
      column[i] = B::gather(covariance_ + i * size_, unknown[depth], size_);
    for (std::size_t k = 0; k < depth; ++k) weights_[k] = conj(work_[k]) * variance[k];
    subtract_rows(columns_, depth, weights_, column, size_);
    const V inverse = 1 / variance[depth];
    for (std::size_t i = 0; i < size_; ++i) {
      const E scaled = select(left_[i] < kTaken, column[i] * inverse, zero<E>());
      left_[i] = real(conj_neg_mul_add(scaled, column[i], E(left_[i])));
      column[i] = scaled;
    }
  }

  /// From the feedback of the earlier innovations to that of the earlier values.
  void invert_row(std::size_t depth) {
    E* const row = feedback(depth);
    std::copy_n(work_, depth, row);
    subtract_rows<true>(feedback_, depth, work_, row, depth);
  }

  /// result -= the sum of the first `rows`, each times its weight. A triangular matrix is 0 from
  /// its diagonal on. Entries are summed a group at a time, in registers.
  template <bool kTriangular = false>
  void subtract_rows(const E* matrix, std::size_t rows, const E* weights, E* result,
                     std::size_t count) const {
    constexpr std::size_t kGroup = 8 / kParts<E>;
    const std::size_t stride = size_;
    for (std::size_t first = 0; first < count; first += kGroup) {
      E sums[kGroup];
      UNMIX_FOR(i, 0, kGroup) sums[i] = result[first + i];
      for (std::size_t k = kTriangular ? first + 1 : 0; k < rows; ++k)
        UNMIX_FOR(i, 0, kGroup)
          sums[i] = neg_mul_add(matrix[k * stride + first + i], weights[k], sums[i]);
      UNMIX_FOR(i, 0, kGroup) {
        if (first + i < count) result[first + i] = sums[i];
      }
    }
  }

  std::size_t size_;
  E* covariance_;
  E* columns_;
  E* feedback_;
  V* diagonal_;
  V* left_;  ///< Each unknown's variance, given the depths so far
  E* work_;
  E* weights_;
};

UNMIX_KERNEL_END
