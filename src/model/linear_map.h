// Operators as solvers see them: on padded real vectors, with complex parts interleaved.
#pragma once

#include <memory>
#include <vector>

#include "core/dense.h"
#include "simd/product.h"
#include "unmix/operator.h"

namespace unmix {

template <class T>
class LinearMap {
 public:
  LinearMap(std::size_t rows, std::size_t columns) : rows(rows), columns(columns) {}
  virtual ~LinearMap() = default;

  /// `in` and `out` must not overlap. Of the options, `threads` and `maybe_sparse` are hints.
  virtual void forward(RowList<T> in, RowList<T> out, const ProductOptions& options = {}) const = 0;
  virtual void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options = {}) const = 0;

  const std::size_t rows;
  const std::size_t columns;
};

template <class T>
using MapPointer = std::shared_ptr<const LinearMap<T>>;

/// A sparse matrix of our own, with real or interleaved complex values.
struct SparseRows {
  std::size_t columns;
  std::vector<std::int64_t> row_starts;
  std::vector<std::int64_t> column_of;
  std::vector<std::complex<double>> values;
};

/// Where each measurement lies in the transform.
struct Samples {
  Transform transform;
  Shape shape;
  std::vector<std::size_t> positions;
  std::vector<std::complex<double>> phases;  ///< Empty if all are 1
  std::vector<std::complex<double>> coils;
  TransformFunction function;
};

// Each map is its source times `scale`, on vectors of `parts` reals an element.
template <class T>
MapPointer<T> make_map(const Matrix& matrix, double scale = 1);
template <class T>
MapPointer<T> make_map(const SparseRows& matrix, std::size_t parts, double scale);
template <class T>
MapPointer<T> make_map(const MatrixFree& functions, std::size_t parts, double scale);
template <class T>
MapPointer<T> make_map(const Samples& samples, std::size_t parts, double scale);

/// From coefficients to the signal.
template <class T>
MapPointer<T> make_synthesis(const Basis& basis, std::size_t parts);

template <class T>
MapPointer<T> make_diagonal(const Vector& diagonal);

/// `outer` after `inner`.
template <class T>
MapPointer<T> compose(MapPointer<T> outer, MapPointer<T> inner);

/// The matrix of a map.
Matrix probe_matrix(const LinearMap<double>& map);

}  // namespace unmix
