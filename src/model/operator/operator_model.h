// The forms of an operator that solvers use, each derived once when first needed.
#pragma once

#include <atomic>

#include "core/lazy.h"
#include "model/operator/repeated_rows.h"
#include "model/operator/source.h"
#include "model/operator/spectral_form.h"

namespace unmix {

/// A, or A times the basis, divided by `gain` so that its columns have unit mean energy.
template <class T>
struct PlainForm {
  MapPointer<T> map;
  MapPointer<T> synthesis;  ///< Null without a basis
  double gain;
};

/// Stands in for the norm of a zero column, so that a prior sees no evidence about its element.
inline constexpr double kZeroColumnScale = 0x1p-20;

/// Vectors have `parts` reals an element, which may be 2 for a real operator. All but `unscaled`
/// describe the plain form.
class OperatorModel {
 public:
  using Storage = OperatorSource::Storage;

  OperatorModel(SourcePointer source, std::optional<Basis> basis)
      : source(std::move(source)), basis(std::move(basis)) {}

  template <class T>
  const PlainForm<T>& plain(std::size_t parts) const;
  /// With each column divided by its entry of `column_scale`.
  template <class T>
  const SpectralForm<T>& spectral(std::size_t parts) const;
  /// Estimated by Lanczos quadrature.
  template <class T>
  const Spectrum& spectrum(std::size_t parts) const;
  /// The mean squared eigenvalue of AA' over the squared mean, from a few random vectors: 1 for
  /// orthogonal rows of one length, and 1 + M / N for independent zero-mean entries.
  template <class T>
  double spectral_spread(std::size_t parts) const;
  /// For each of `columns`, as `find_coherence` gives it.
  template <class T>
  std::vector<double> coherence(std::span<const std::size_t> columns, std::size_t parts) const;
  template <class T>
  const RepeatedRows& repeated_rows(std::size_t parts) const;
  /// The operator of the rows that `repeated_rows` keeps.
  template <class T>
  const OperatorModel& without_repeats(std::size_t parts) const;

  /// As a real matrix.
  const Matrix& matrix(std::size_t parts) const;
  /// Empty where finding them would take too many products.
  const Vector& column_energies() const;
  /// The column norms, if they differ too much for one variance to describe all the unknowns.
  const Vector& column_scale() const;
  /// The share of each column's energy that lies in each row, once the rows have equal energies.
  const Matrix& footprints() const;
  /// A itself.
  const LinearMap<double>& unscaled(std::size_t parts) const;
  /// The root mean square of the column norms of A.
  double gain() const;

  std::size_t rows() const { return source->rows; }
  std::size_t columns() const { return source->columns(); }
  bool calls_back() const { return source->storage == Storage::kCallback; }
  /// As in MRI. The basis resembles the transform, so each of its bands is measured differently.
  bool samples_transform_in_basis() const {
    return basis && source->storage == Storage::kTransform;
  }
  /// Whether VAMP would form the matrix and factorise it, unless its rows are orthogonal already.
  bool can_factorise() const;

  const SourcePointer source;
  const std::optional<Basis> basis;

 private:
  template <class T>
  struct Forms {
    Lazy<PlainForm<T>> plain;
    Lazy<SpectralForm<T>> spectral;
    Lazy<Spectrum> spectrum;
    Lazy<double> spectral_spread;
    Lazy<std::unique_ptr<std::atomic<float>[]>> coherence;  ///< Negative until it is known
    Lazy<RepeatedRows> repeated_rows;
    Lazy<std::shared_ptr<const OperatorModel>> without_repeats;
  };

  template <class T>
  Forms<T>& forms(std::size_t parts) const {
    return std::get<Forms<T>>(forms_[parts - 1]);
  }
  Matrix plain_matrix(std::size_t parts) const;

  mutable std::tuple<Forms<float>, Forms<double>> forms_[2];
  mutable Lazy<Matrix> matrix_[2];
  mutable Lazy<MapPointer<double>> unscaled_[2];
  mutable Lazy<Vector> column_energies_;
  mutable Lazy<Vector> column_scale_;
  mutable Lazy<Matrix> footprints_;
  mutable Lazy<double> gain_;
};

}  // namespace unmix
