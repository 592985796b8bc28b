// An operator's data, and the forms of it that solvers use, each derived once when first needed.
#pragma once

#include <optional>
#include <variant>

#include "core/lazy.h"
#include "model/linear_map.h"

namespace unmix {

/// A, or A times the basis, divided by `gain` so that its columns have unit mean energy.
template <class T>
struct PlainForm {
  MapPointer<T> map;
  MapPointer<T> synthesis;  ///< Null without a basis
  double gain;
};

/// The eigenvalues of AA', each with the number of dimensions that it stands for.
struct Spectrum {
  std::vector<double> values;
  std::vector<double> counts;

  double largest() const { return *std::max_element(values.begin(), values.end()); }
  /// Whether it is no more spread out than that of a matrix with independent entries.
  bool suits_amp(std::size_t rows, std::size_t columns) const;
  /// The share of the energy that is left when the few strongest directions are cut down to size.
  double share_without_outliers() const;
  /// Whether the rows of A are orthogonal and of one length.
  bool is_flat() const {
    return *std::min_element(values.begin(), values.end()) > 0.999 * largest();
  }
};

/// Stands in for the norm of a zero column, so that a prior sees no evidence about its element.
inline constexpr double kZeroColumnScale = 0x1p-20;

/// The plain form arranged for VAMP: with orthogonal rows if those can be had.
template <class T>
struct SpectralForm {
  MapPointer<T> map;
  MapPointer<T> rotation;  ///< From y to the rows of `map`; null if they are the same
  /// The unknowns are x times these, which gives the columns equal norms. Empty if they have them.
  Padded<T> column_scale;
  /// The energy of each row, if the rows are orthogonal; otherwise empty, and see `spectrum`.
  Padded<T> row_energy;
  Spectrum spectrum;
  double typical_energy;  ///< The median over the rows
};

class OperatorModel {
 public:
  using Source = std::variant<Matrix, ComplexMatrix, SparseRows, MatrixFree, Samples>;

  OperatorModel(std::shared_ptr<const Source> source, std::size_t rows, const Shape& signal_shape,
                bool is_complex, std::optional<Basis> basis = std::nullopt)
      : source(std::move(source)),
        rows(rows),
        signal_shape(signal_shape),
        is_complex(is_complex),
        basis(std::move(basis)) {}

  // Vectors have `parts` reals an element, which may be 2 for a real operator.
  template <class T>
  const PlainForm<T>& plain(std::size_t parts) const;
  template <class T>
  const SpectralForm<T>& spectral(std::size_t parts) const;
  /// Of the plain form, estimated by Lanczos quadrature.
  template <class T>
  const Spectrum& spectrum(std::size_t parts) const;
  /// See `has_twin_columns`.
  template <class T>
  bool has_twins(std::size_t parts) const;
  /// The plain form as a real matrix.
  const Matrix& matrix(std::size_t parts) const;
  /// A itself, times `scale`.
  template <class T>
  MapPointer<T> source_map(std::size_t parts, double scale) const;

  /// The root mean square of the column norms.
  double gain() const;
  std::size_t columns() const { return signal_shape.elements(); }
  bool calls_back() const { return std::holds_alternative<MatrixFree>(*source); }
  /// A transform sampled in a basis that it resembles, so that no one variance fits.
  bool is_coherent() const { return basis && std::holds_alternative<Samples>(*source); }

  const std::shared_ptr<const Source> source;
  const std::size_t rows;
  const Shape signal_shape;
  const bool is_complex;
  const std::optional<Basis> basis;

 private:
  template <class T>
  struct Forms {
    Lazy<PlainForm<T>> plain;
    Lazy<SpectralForm<T>> spectral;
    Lazy<Spectrum> spectrum;
    Lazy<bool> has_twins;
  };

  template <class T>
  Forms<T>& forms(std::size_t parts) const {
    return std::get<Forms<T>>(forms_[parts - 1]);
  }
  /// Of the plain form, if they can be had cheaply.
  std::optional<Vector> column_norms(std::size_t parts) const;
  Matrix plain_matrix(std::size_t parts) const;

  mutable std::tuple<Forms<float>, Forms<double>> forms_[2];
  mutable Lazy<Matrix> matrix_[2];
  mutable Lazy<double> gain_;
};

}  // namespace unmix
