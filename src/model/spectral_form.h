// The ways to learn an operator's spectrum.
#pragma once

#include "model/operator_model.h"

namespace unmix {

template <class T>
Spectrum lanczos_spectrum(const LinearMap<T>& map);

/// A = U S V'.
struct Factorisation {
  Matrix rows;      ///< S V'
  Matrix rotation;  ///< U'
};

Factorisation factorise(const Matrix& matrix, std::size_t parts);

template <class T>
SpectralForm<T> factorised_form(Matrix matrix, std::size_t parts);

template <class T>
SpectralForm<T> unfactorised_form(const MapPointer<T>& map, const Spectrum& spectrum);

template <class T>
SpectralForm<T> equilibrated_form(const MapPointer<T>& map, const Vector& column_norms);

}  // namespace unmix
