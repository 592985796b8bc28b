// The ways to learn an operator's spectrum.
#pragma once

#include "model/operator/linear_map.h"
#include "model/operator/spectrum.h"

namespace unmix {

/// An operator arranged for VAMP: with orthogonal rows if those can be had.
template <class T>
struct SpectralForm {
  /// The same for `count` signals that lie end to end.
  SpectralForm for_snapshots(std::size_t count) const;

  MapPointer<T> map = {};
  MapPointer<T> rotation = {};  ///< From y to the rows of `map`; null if they are the same
  /// The energy of each row, if the rows are orthogonal; otherwise empty, and see `spectrum`.
  Padded<T> row_energy = {};
  Spectrum spectrum = {};
  double typical_energy = 0;       ///< The median over the rows
  double energy_range = HUGE_VAL;  ///< The largest over the smallest, if it is known
};

template <class T>
Spectrum lanczos_spectrum(const LinearMap<T>& map);

/// A = U S V'.
struct Factorisation {
  Matrix rows;      ///< S V'
  Matrix rotation;  ///< U'
};

Factorisation factorise(const Matrix& matrix, std::size_t parts);

template <class T>
SpectralForm<T> factorised_form(const Matrix& matrix, std::size_t parts);

template <class T>
SpectralForm<T> unfactorised_form(const MapPointer<T>& map, const Spectrum& spectrum);

}  // namespace unmix
