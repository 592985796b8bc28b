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
template <class E>
class Triangle {
 public:
  static constexpr std::size_t kSide = kIsComplex<E> ? 2 : kVectorRegisters >= 32 ? 4 : 3;
  using Block = E[kSide][kSide];

  UNMIX_HD Triangle(std::size_t size, Scratch& scratch)
      : size_(size),
        blocks_(divide_up(size, kSide)),
        data_(scratch.take<Block>(blocks_ * (blocks_ + 1) / 2)) {}

  UNMIX_HD std::size_t size() const { return size_; }
  UNMIX_HD std::size_t padded_size() const { return blocks_ * kSide; }
  UNMIX_HD std::size_t blocks() const { return blocks_; }

  /// The blocks 0 ... row of one block row.
  HWY_INLINE Block* operator[](std::size_t row) const { return data_ + row * (row + 1) / 2; }
  HWY_INLINE E& at(std::size_t row, std::size_t column) const {
    return (*this)[row / kSide][column / kSide][row % kSide][column % kSide];
  }

  UNMIX_HD void clear_padding() {
    for (std::size_t row = size_; row < padded_size(); ++row) {
      for (std::size_t column = 0; column <= row; ++column) at(row, column) = zero<E>();
    }
  }

 private:
  std::size_t size_;
  std::size_t blocks_;
  Block* data_;
};

/// G = H'H, for a row-major H whose storage extends one element past its end.
template <class E>
UNMIX_HD void gram(const E* h, std::size_t rows, Triangle<E>& result) {
  constexpr std::size_t kSide = Triangle<E>::kSide;
  static_assert(kSide == 2, "a wider block would read further past a row");
  const std::size_t columns = result.size();
  // A band of rows stays in the first-level cache while every block passes over it.
  const std::size_t band = std::max<std::size_t>(8, 24UL * 1024 / (columns * sizeof(E)));
  for (std::size_t first = 0; first < rows; first += band) {
    const E* const end = h + std::min(rows, first + band) * columns;
    for (std::size_t i = 0; i < result.blocks(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        auto& block = result[i][j];
        typename Triangle<E>::Block sum;
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(c, 0, kSide) {
            sum[r][c] = first == 0 ? zero<E>() : block[r][c];
          }
        for (const E* row = h + first * columns; row != end; row += columns) {
          UNMIX_FOR(r, 0, kSide)
            UNMIX_FOR(c, 0, kSide) {
              sum[r][c] = conj_mul_add(row[i * kSide + r], row[j * kSide + c], sum[r][c]);
            }
        }
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(c, 0, kSide) block[r][c] = sum[r][c];
      }
    }
  }
  result.clear_padding();
}

/// result = H'y, for a row-major H.
template <class E>
UNMIX_HD void matched_filter(const E* h, const E* y, std::size_t rows, std::size_t columns,
                             E* result) {
  for (std::size_t k = 0; k < columns; ++k) result[k] = zero<E>();
  for (std::size_t m = 0; m < rows; ++m) {
    const E received = y[m];
    for (std::size_t k = 0; k < columns; ++k) {
      result[k] = conj_mul_add(h[m * columns + k], received, result[k]);
    }
  }
}

/// result -= A x, for a Hermitian A.
template <class E>
UNMIX_HD void subtract_product(const Triangle<E>& a, const E* x, E* result) {
  constexpr std::size_t kSide = Triangle<E>::kSide;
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
