// The inverse Cholesky factor of small matrices, one a lane.
#pragma once

#include "simd/triangle.h"

UNMIX_KERNEL_BEGIN

/// W = L^-1 where L L' = A + diag(ridge), so that C = W'W is the inverse of that sum.
/// A matrix that is not positive definite leaves NaNs in its lane.
template <class E, std::size_t kSize = 0>
class InverseFactor {
  using V = RealOf<E>;
  using Block = typename Triangle<E, kSize>::Block;
  static constexpr std::size_t kSide = Triangle<E, kSize>::kSide;

 public:
  UNMIX_HD InverseFactor(std::size_t size, Scratch& scratch)
      : w_(size, scratch),
        ridge_(scratch.take<V>(w_.padded_size())),
        pivot_(scratch.take<V>(w_.padded_size())),
        inverse_pivot_(scratch.take<V>(w_.padded_size())),
        below_(scratch.take<V>(w_.padded_size())) {
    for (std::size_t i = size; i < w_.padded_size(); ++i) ridge_[i] = 1;
  }

  /// To be set before `compute`.
  UNMIX_HD V& ridge(std::size_t i) { return ridge_[i]; }

  HWY_NOINLINE void compute(const Triangle<E, kSize>& a) {
    for (std::size_t j = 0; j < w_.blocks(); ++j) {
      factor_diagonal(a, j);
      for (std::size_t i = j + 1; i < w_.blocks(); ++i) factor_below(a, i, j);
    }
    for (std::size_t i = 1; i < w_.blocks(); ++i) {
      for (std::size_t j = 0; j < i; ++j) invert_below(i, j);
    }
  }

  /// C_ii.
  HWY_INLINE V inverse_diagonal(std::size_t i) const { return inverse_pivot_[i] + below_[i]; }

  /// 1 - ridge_i C_ii, in a form that keeps its digits when the ridge dwarfs A_ii.
  HWY_INLINE V share_of_matrix(std::size_t i) const {
    return neg_mul_add(ridge_[i], below_[i], pivot_[i] * inverse_pivot_[i]);
  }

  /// Writes C in full, as a row-major square.
  UNMIX_HD void inverse(E* c) const {
    const std::size_t size = w_.size();
    for (std::size_t i = 0; i < w_.blocks(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        Block sum;
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(s, 0, kSide) {
            sum[r][s] = zero<E>();
            UNMIX_FOR(n, r, kSide) {
              if (j < i || s <= n)
                sum[r][s] = conj_mul_add(w_[i][i][n][r], w_[i][j][n][s], sum[r][s]);
            }
          }
        for (std::size_t k = i + 1; k < w_.blocks(); ++k) {
          UNMIX_FOR(n, 0, kSide)
            UNMIX_FOR(r, 0, kSide)
              UNMIX_FOR(s, 0, kSide)
                sum[r][s] = conj_mul_add(w_[k][i][n][r], w_[k][j][n][s], sum[r][s]);
        }
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(s, 0, kSide) {
            const std::size_t row = i * kSide + r;
            const std::size_t column = j * kSide + s;
            if (row >= size || column >= size) continue;
            c[row * size + column] = sum[r][s];
            c[column * size + row] = conj(sum[r][s]);
          }
      }
    }
  }

  /// x = W x.
  HWY_INLINE void multiply(E* x) const {
    for (std::size_t i = w_.blocks(); i-- > 0;) {
      E sum[kSide];
      UNMIX_FOR(r, 0, kSide) {
        sum[r] = x[i * kSide + r] * real(w_[i][i][r][r]);
        UNMIX_FOR(c, 0, r) sum[r] = mul_add(w_[i][i][r][c], x[i * kSide + c], sum[r]);
      }
      for (std::size_t j = 0; j < i; ++j) {
        UNMIX_FOR(c, 0, kSide)
          UNMIX_FOR(r, 0, kSide) {
            sum[r] = mul_add(w_[i][j][r][c], x[j * kSide + c], sum[r]);
          }
      }
      UNMIX_FOR(r, 0, kSide) x[i * kSide + r] = sum[r];
    }
  }

  /// x = W' x.
  HWY_INLINE void multiply_adjoint(E* x) const {
    for (std::size_t j = 0; j < w_.blocks(); ++j) {
      E sum[kSide];
      UNMIX_FOR(c, 0, kSide) {
        sum[c] = x[j * kSide + c] * real(w_[j][j][c][c]);
        UNMIX_FOR(r, c + 1, kSide) sum[c] = conj_mul_add(w_[j][j][r][c], x[j * kSide + r], sum[c]);
      }
      for (std::size_t i = j + 1; i < w_.blocks(); ++i) {
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(c, 0, kSide) {
            sum[c] = conj_mul_add(w_[i][j][r][c], x[i * kSide + r], sum[c]);
          }
      }
      UNMIX_FOR(c, 0, kSide) x[j * kSide + c] = sum[c];
    }
  }

 private:
  /// rest = A_ij - sum over k < j of L_ik L_jk'.
  template <bool kLowerOnly>
  HWY_INLINE void eliminate(const Triangle<E, kSize>& a, std::size_t i, std::size_t j,
                            Block& rest) const {
    UNMIX_FOR(r, 0, kSide)
      UNMIX_FOR(c, 0, kLowerOnly ? r + 1 : kSide) rest[r][c] = a[i][j][r][c];
    const Block* left = w_[i];
    const Block* right = w_[j];
    for (std::size_t k = 0; k < j; ++k) {
      UNMIX_FOR(n, 0, kSide)
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(c, 0, kLowerOnly ? r + 1 : kSide) {
            rest[r][c] = conj_neg_mul_add(right[k][c][n], left[k][r][n], rest[r][c]);
          }
    }
  }

  /// Stores W_jj, which is all that later steps need of L_jj.
  HWY_INLINE void factor_diagonal(const Triangle<E, kSize>& a, std::size_t j) {
    Block l;
    V reciprocal[kSide];
    eliminate<true>(a, j, j, l);
    UNMIX_FOR(c, 0, kSide) {
      pivot_[j * kSide + c] = real(l[c][c]);
      // The root and the division run side by side.
      const V square = real(l[c][c]) + ridge_[j * kSide + c];
      const V inverse = inverse_pivot_[j * kSide + c] = 1 / square;
      reciprocal[c] = sqrt(square) * inverse;
      UNMIX_FOR(r, c + 1, kSide) {
        l[r][c] = l[r][c] * reciprocal[c];
        UNMIX_FOR(n, c + 1, r + 1) l[r][n] = conj_neg_mul_add(l[n][c], l[r][c], l[r][n]);
      }
    }
    Block& w = w_[j][j];
    UNMIX_FOR(c, 0, kSide) {
      E column[kSide];
      V energy = 0;
      w[c][c] = column[c] = E(reciprocal[c]);
      UNMIX_FOR(r, c + 1, kSide) {
        E sum = zero<E>();
        UNMIX_FOR(n, c, r) sum = neg_mul_add(l[r][n], column[n], sum);
        w[r][c] = column[r] = sum * reciprocal[r];
        energy = norm_add(column[r], energy);
      }
      below_[j * kSide + c] = energy;
    }
  }

  /// L_ij = rest W_jj'.
  HWY_INLINE void factor_below(const Triangle<E, kSize>& a, std::size_t i, std::size_t j) {
    Block rest;
    eliminate<false>(a, i, j, rest);
    const Block& w = w_[j][j];
    Block& out = w_[i][j];
    UNMIX_FOR(c, 0, kSide) {
      E sum[kSide];
      UNMIX_FOR(r, 0, kSide) sum[r] = rest[r][c] * real(w[c][c]);
      UNMIX_FOR(n, 0, c)
        UNMIX_FOR(r, 0, kSide) sum[r] = conj_mul_add(w[c][n], rest[r][n], sum[r]);
      UNMIX_FOR(r, 0, kSide) out[r][c] = sum[r];
    }
  }

  /// W_ij = -W_ii (sum over j <= k < i of L_ik W_kj), written over L_ij.
  HWY_INLINE void invert_below(std::size_t i, std::size_t j) {
    Block* row = w_[i];
    Block sum;
    UNMIX_FOR(r, 0, kSide)
      UNMIX_FOR(c, 0, kSide) sum[r][c] = zero<E>();
    UNMIX_FOR(n, 0, kSide)
      UNMIX_FOR(r, 0, kSide)
        UNMIX_FOR(c, 0, n + 1) {
          sum[r][c] = neg_mul_add(row[j][r][n], w_[j][j][n][c], sum[r][c]);
        }
    for (std::size_t k = j + 1; k < i; ++k) {
      const Block& right = w_[k][j];
      UNMIX_FOR(n, 0, kSide)
        UNMIX_FOR(r, 0, kSide)
          UNMIX_FOR(c, 0, kSide) {
            sum[r][c] = neg_mul_add(row[k][r][n], right[n][c], sum[r][c]);
          }
    }
    V energy[kSide];
    UNMIX_FOR(c, 0, kSide) energy[c] = below_[j * kSide + c];
    UNMIX_FOR(r, 0, kSide) {
      E entry[kSide];
      UNMIX_FOR(c, 0, kSide) entry[c] = sum[r][c] * real(row[i][r][r]);
      UNMIX_FOR(n, 0, r)
        UNMIX_FOR(c, 0, kSide) entry[c] = mul_add(row[i][r][n], sum[n][c], entry[c]);
      UNMIX_FOR(c, 0, kSide) {
        row[j][r][c] = entry[c];
        energy[c] = norm_add(entry[c], energy[c]);
      }
    }
    UNMIX_FOR(c, 0, kSide) below_[j * kSide + c] = energy[c];
  }

  Triangle<E, kSize> w_;
  V* ridge_;
  V* pivot_;          ///< L_ii^2 without the ridge
  V* inverse_pivot_;  ///< 1 / L_ii^2
  V* below_;          ///< The squared norm of each column of W, below the diagonal
};

UNMIX_KERNEL_END
