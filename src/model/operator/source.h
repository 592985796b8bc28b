// What every kind of operator provides. A kind is one file, with its constructor of `Operator`.
#pragma once

#include "model/operator/linear_map.h"

namespace unmix {

class OperatorSource {
 public:
  /// How A is held, which decides what is cheap.
  enum class Storage : std::uint8_t { kDense, kSparse, kTransform, kCallback };

  OperatorSource(Storage storage, std::size_t rows, const Shape& signal_shape, bool is_complex);
  virtual ~OperatorSource() = default;

  /// A times `scale`, on vectors of `parts` reals an element, which may be 2 for a real A. The map
  /// may refer to this object.
  template <class T>
  MapPointer<T> map(std::size_t parts, double scale) const {
    if constexpr (std::is_same_v<T, float>) {
      return single_map(parts, scale);
    } else {
      return double_map(parts, scale);
    }
  }

  /// The Frobenius norm. By default it is estimated from a few random vectors.
  virtual double norm() const;
  /// The column energies of A times `scale`, if the kind can tell them without products.
  virtual std::optional<Vector> column_energies(double /*scale*/) const { return std::nullopt; }
  /// The real matrix of `map`. By default it is found from products.
  virtual Matrix matrix(std::size_t parts, double scale) const {
    return probe_matrix(*double_map(parts, scale));
  }

  std::size_t columns() const { return signal_shape.elements(); }

  const Storage storage;
  const std::size_t rows;
  const Shape signal_shape;
  const bool is_complex;

 protected:
  virtual MapPointer<float> single_map(std::size_t parts, double scale) const = 0;
  virtual MapPointer<double> double_map(std::size_t parts, double scale) const = 0;
};

/// Supplies both precisions from the kind's one template, `make<T>(parts, scale)`.
template <class Kind>
class SourceOf : public OperatorSource {
 public:
  using OperatorSource::OperatorSource;

 protected:
  MapPointer<float> single_map(std::size_t parts, double scale) const final {
    return static_cast<const Kind&>(*this).template make<float>(parts, scale);
  }
  MapPointer<double> double_map(std::size_t parts, double scale) const final {
    return static_cast<const Kind&>(*this).template make<double>(parts, scale);
  }
};

using SourcePointer = std::shared_ptr<const OperatorSource>;

/// Some of the rows of another operator.
SourcePointer select_rows(SourcePointer source, std::vector<std::size_t> kept);

/// All the values of an array, in row-major order.
VectorOf<std::complex<double>> complex_values(const ArrayView& array);

}  // namespace unmix
