// Small Hermitian and triangular matrices, one a lane.
#pragma once

#include <algorithm>

#include "core/parallel.h"
#include "core/scratch.h"
#include "simd/complex.h"

UNMIX_KERNEL_BEGIN

/// The lower triangle of a matrix, as square blocks that fit the registers.
///
/// Two FMA units of latency four need eight independent sums. A 2x2 complex block has eight, a
/// 4x4 real one sixteen; with only sixteen registers, 3x3 leaves room for the operands.
/// The size is padded to whole blocks, and so are the vectors that go with the matrix.
/// A matrix whose size is known, as `kSize`, is one block, so that every loop over it unrolls.
template <class E, std::size_t kSize = 0>
class Triangle {
 public:
  static constexpr std::size_t kSide = kSize > 0                ? kSize
                                       : kIsComplex<E>          ? 2
                                       : kVectorRegisters >= 32 ? 4
                                                                : 3;
  using Block = E[kSide][kSide];

  UNMIX_HD Triangle(std::size_t size, Scratch& scratch)
      : size_(size),
        blocks_(divide_up(size, kSide)),
        data_(scratch.take<Block>(blocks_ * (blocks_ + 1) / 2)) {}

  UNMIX_HD std::size_t size() const { return kSize > 0 ? kSize : size_; }
  UNMIX_HD std::size_t padded_size() const { return blocks() * kSide; }
  UNMIX_HD std::size_t blocks() const { return kSize > 0 ? 1 : blocks_; }

  /// The blocks 0 ... row of one block row.
  HWY_INLINE Block* operator[](std::size_t row) const { return data_ + row * (row + 1) / 2; }
  HWY_INLINE E& at(std::size_t row, std::size_t column) const {
    return (*this)[row / kSide][column / kSide][row % kSide][column % kSide];
  }

  UNMIX_HD void clear_padding() {
    for (std::size_t row = size(); row < padded_size(); ++row) {
      for (std::size_t column = 0; column <= row; ++column) at(row, column) = zero<E>();
    }
  }

 private:
  std::size_t size_;
  std::size_t blocks_;
  Block* data_;
};

/// Adds the rows from `row` to `end` to block (i, j) of H'H, or starts it with them.
template <bool kDiagonal, class E, std::size_t kSize>
HWY_INLINE void add_to_gram(const E* row, const E* end, bool starts, std::size_t i, std::size_t j,
                            Triangle<E, kSize>& result) {
  constexpr std::size_t kSide = Triangle<E, kSize>::kSide;
  auto& block = result[i][j];
  typename Triangle<E, kSize>::Block sum;
  UNMIX_FOR(r, 0, kSide)
    UNMIX_FOR(c, 0, kDiagonal ? r + 1 : kSide) sum[r][c] = starts ? zero<E>() : block[r][c];
  for (const std::size_t columns = result.size(); row != end; row += columns) {
    UNMIX_FOR(r, 0, kSide)
      UNMIX_FOR(c, 0, kDiagonal ? r + 1 : kSide) {
        if (kDiagonal && c == r) {
          sum[r][c].re = norm_add(row[i * kSide + r], sum[r][c].re);
        } else {
          sum[r][c] = conj_mul_add(row[i * kSide + r], row[j * kSide + c], sum[r][c]);
        }
      }
  }
  UNMIX_FOR(r, 0, kSide)
    UNMIX_FOR(c, 0, kDiagonal ? r + 1 : kSide) block[r][c] = sum[r][c];
}

/// G = H'H, for a complex, row-major H whose storage extends one element past its end.
template <class E, std::size_t kSize>
UNMIX_HD void gram(const E* h, std::size_t rows, Triangle<E, kSize>& result) {
  static_assert(Triangle<E>::kSide == 2, "a wider block would read further past a row");
  const std::size_t columns = result.size();
  // A band of rows stays in the first-level cache while every block passes over it.
  const std::size_t band = std::max<std::size_t>(8, 24UL * 1024 / (columns * sizeof(E)));
  for (std::size_t first = 0; first < rows; first += band) {
    const E* const begin = h + first * columns;
    const E* const end = h + std::min(rows, first + band) * columns;
    for (std::size_t i = 0; i < result.blocks(); ++i) {
      for (std::size_t j = 0; j < i; ++j) add_to_gram<false>(begin, end, first == 0, i, j, result);
      add_to_gram<true>(begin, end, first == 0, i, i, result);
    }
  }
  result.clear_padding();
}

/// result = H'y, for a row-major H.
template <class E>
HWY_INLINE void matched_filter(const E* h, const E* y, std::size_t rows, std::size_t columns,
                               E* result) {
  for (std::size_t k = 0; k < columns; ++k) result[k] = zero<E>();
  for (std::size_t m = 0; m < rows; ++m) {
    const E received = y[m];
    for (std::size_t k = 0; k < columns; ++k) {
      result[k] = conj_mul_add(h[m * columns + k], received, result[k]);
    }
  }
}

/// The same for a few columns, in registers. One or two have too few sums to keep the FMA units
/// busy, so there the real and the imaginary parts of H get sums of their own.
template <std::size_t kColumns, class E>
HWY_INLINE void matched_filter(const E* h, const E* y, std::size_t rows, E (&result)[kColumns]) {
  if constexpr (kColumns > 2) return matched_filter(h, y, rows, kColumns, result);
  E of_real[kColumns];
  E of_imaginary[kColumns];
  UNMIX_FOR(k, 0, kColumns) {
    of_real[k] = y[0] * h[k].re;
    of_imaginary[k] = y[0] * h[k].im;
  }
  for (std::size_t m = 1; m < rows; ++m) {
    UNMIX_FOR(k, 0, kColumns) {
      of_real[k] = mul_add(y[m], h[m * kColumns + k].re, of_real[k]);
      of_imaginary[k] = mul_add(y[m], h[m * kColumns + k].im, of_imaginary[k]);
    }
  }
  UNMIX_FOR(k, 0, kColumns)
    result[k] = {of_real[k].re + of_imaginary[k].im, of_real[k].im - of_imaginary[k].re};
}

/// result -= A x, for a Hermitian A.
template <class E, std::size_t kSize>
HWY_INLINE void subtract_product(const Triangle<E, kSize>& a, const E* x, E* result) {
  constexpr std::size_t kSide = Triangle<E, kSize>::kSide;
  for (std::size_t i = 0; i < a.blocks(); ++i) {
    E own[kSide];
    E sum[kSide];
    UNMIX_FOR(r, 0, kSide) {
      own[r] = x[i * kSide + r];
      sum[r] = result[i * kSide + r];
    }
    for (std::size_t j = 0; j < i; ++j) {
      UNMIX_FOR(c, 0, kSide) {
        E mirrored = result[j * kSide + c];
        UNMIX_FOR(r, 0, kSide) {
          const E entry = a[i][j][r][c];
          sum[r] = neg_mul_add(entry, x[j * kSide + c], sum[r]);
          mirrored = conj_neg_mul_add(entry, own[r], mirrored);
        }
        result[j * kSide + c] = mirrored;
      }
    }
    UNMIX_FOR(r, 0, kSide) {
      UNMIX_FOR(c, 0, kSide) {
        sum[r] = c <= r ? neg_mul_add(a[i][i][r][c], own[c], sum[r])
                        : conj_neg_mul_add(a[i][i][c][r], own[c], sum[r]);
      }
      result[i * kSide + r] = sum[r];
    }
  }
}

UNMIX_KERNEL_END
