// Double-precision matrices for set-up work: Eigen's storage and expressions over LAPACK.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <stdexcept>

#include "core/lapack.h"

namespace unmix {

template <class E>
using MatrixOf = Eigen::Matrix<E, Eigen::Dynamic, Eigen::Dynamic>;
template <class E>
using VectorOf = Eigen::Matrix<E, Eigen::Dynamic, 1>;
using Matrix = MatrixOf<double>;
using ComplexMatrix = MatrixOf<std::complex<double>>;
using Vector = VectorOf<double>;
using Eigen::Index;

enum class Side : char { kPlain = 'N', kAdjoint = 'C' };

template <class E>
MatrixOf<E> product(const MatrixOf<E>& a, const MatrixOf<E>& b, Side a_side = Side::kPlain,
                    Side b_side = Side::kPlain) {
  const Index rows = a_side == Side::kPlain ? a.rows() : a.cols();
  const Index depth = a_side == Side::kPlain ? a.cols() : a.rows();
  const Index columns = b_side == Side::kPlain ? b.cols() : b.rows();
  if (a.size() == 0 || b.size() == 0) return MatrixOf<E>::Zero(rows, columns);
  MatrixOf<E> result(rows, columns);
  lapack::gemm(static_cast<char>(a_side), static_cast<char>(b_side), static_cast<int>(rows),
               static_cast<int>(columns), static_cast<int>(depth), a.data(),
               static_cast<int>(a.rows()), b.data(), static_cast<int>(b.rows()), result.data());
  return result;
}

/// a b'.
template <class E>
MatrixOf<E> outer(const MatrixOf<E>& a, const MatrixOf<E>& b) {
  return product(a, b, Side::kPlain, Side::kAdjoint);
}

/// a' b.
template <class E>
MatrixOf<E> inner(const MatrixOf<E>& a, const MatrixOf<E>& b) {
  return product(a, b, Side::kAdjoint);
}

/// Adds aa', or for the adjoint a'a, to the lower triangle of `sum`, at half the cost of a product.
template <class E>
void add_lower_gram(const MatrixOf<E>& a, Side side, MatrixOf<E>& sum) {
  lapack::herk(static_cast<char>(side), static_cast<int>(sum.rows()),
               static_cast<int>(side == Side::kPlain ? a.cols() : a.rows()), a.data(), sum.data());
}

template <class E>
MatrixOf<E> lower_gram(const MatrixOf<E>& a, Side side) {
  const Index size = side == Side::kPlain ? a.rows() : a.cols();
  MatrixOf<E> sum = MatrixOf<E>::Zero(size, size);
  add_lower_gram(a, side, sum);
  return sum;
}

/// Of a Hermitian matrix, by ascending value. Only the lower triangle is read.
template <class E>
struct Eigenpairs {
  explicit Eigenpairs(MatrixOf<E> matrix) : values(matrix.rows()), vectors(std::move(matrix)) {
    if (!lapack::heevd(static_cast<int>(values.size()), vectors.data(), values.data())) {
      throw std::runtime_error("an eigendecomposition did not converge");
    }
  }

  Vector values;
  MatrixOf<E> vectors;
};

/// The lower-triangular W with W'W the inverse of `matrix`, if that is positive definite.
template <class E>
std::optional<MatrixOf<E>> inverse_factor(MatrixOf<E> matrix) {
  const auto size = static_cast<int>(matrix.rows());
  if (size == 0) return matrix;
  if (!matrix.allFinite() || !lapack::potrf(size, matrix.data())) return std::nullopt;
  lapack::trtri(size, matrix.data());
  matrix.template triangularView<Eigen::StrictlyUpper>().setZero();
  return matrix;
}

/// The real matrix that acts on interleaved real and imaginary parts as `matrix` does on numbers.
inline Matrix as_real(const ComplexMatrix& matrix) {
  Matrix result(2 * matrix.rows(), 2 * matrix.cols());
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < matrix.rows(); ++i) {
      result(2 * i, 2 * j) = result(2 * i + 1, 2 * j + 1) = matrix(i, j).real();
      result(2 * i + 1, 2 * j) = matrix(i, j).imag();
      result(2 * i, 2 * j + 1) = -matrix(i, j).imag();
    }
  }
  return result;
}

inline const Matrix& as_real(const Matrix& matrix) { return matrix; }

/// The inverse of `as_real`; of any other matrix, the nearest complex one.
inline ComplexMatrix as_complex(const Matrix& matrix) {
  ComplexMatrix result(matrix.rows() / 2, matrix.cols() / 2);
  for (Index j = 0; j < result.cols(); ++j) {
    for (Index i = 0; i < result.rows(); ++i) {
      result(i, j) = {(matrix(2 * i, 2 * j) + matrix(2 * i + 1, 2 * j + 1)) / 2,
                      (matrix(2 * i + 1, 2 * j) - matrix(2 * i, 2 * j + 1)) / 2};
    }
  }
  return result;
}

}  // namespace unmix
