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

  /// `in` and `out` must not overlap. Of the options, `threads`, `maybe_sparse` and
  /// `may_be_coarse` are hints.
  virtual void forward(RowList<T> in, RowList<T> out, const ProductOptions& options = {}) const = 0;
  virtual void adjoint(RowList<T> in, RowList<T> out, const ProductOptions& options = {}) const = 0;

  const std::size_t rows;
  const std::size_t columns;
};

template <class T>
using MapPointer = std::shared_ptr<const LinearMap<T>>;

template <class T>
MapPointer<T> make_map(const Matrix& matrix);

/// From coefficients to the signal, on vectors of `parts` reals an element.
template <class T>
MapPointer<T> make_synthesis(const Basis& basis, std::size_t parts);

template <class T>
MapPointer<T> make_diagonal(const Vector& diagonal);

/// Picks the elements at `kept` from a vector of `size` elements.
template <class T>
MapPointer<T> make_selection(std::vector<std::size_t> kept, std::size_t size, std::size_t parts);

/// `outer` after `inner`.
template <class T>
MapPointer<T> compose(MapPointer<T> outer, MapPointer<T> inner);

/// Applies `map` to each of `count` vectors that lie end to end. A null map stays null.
template <class T>
MapPointer<T> block_diagonal(MapPointer<T> map, std::size_t count);

/// The matrix of a map.
Matrix probe_matrix(const LinearMap<double>& map);

}  // namespace unmix
