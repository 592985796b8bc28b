// VAMP's linear step, for recovery, the unfolded network and state evolution. With the belief that
// x is r2 plus noise of variance v2, and N unknowns:
//
//   D  = (v2 AA' + noise)^-1                    (1)
//   r1 = r2 + N A'D (y - A r2) / tr A'DA        (2)
//   v1 = N / tr A'DA - v2                       (3)
#pragma once

#include "core/isa.h"
#include "core/padded.h"
#include "model/operator/spectrum.h"

namespace unmix {

/// Traces of the D of Eq. 1.
struct LinearMmse {
  double noise = 0;
  double rows = 0;
  double weight = 0;      ///< tr D
  double gain = 0;        ///< tr A'DA
  double noise_gain = 0;  ///< tr A'DDA

  /// Eq. 3, with v2 tr A'DA = rows - noise tr D, which keeps it from cancelling for a wide A. For
  /// a tall one it may cancel still, and there the noise is all of v1.
  double error_variance(double unknowns) const {
    return std::max((unknowns - rows + noise * weight) / gain,
                    noise * unknowns * noise_gain / (gain * gain));
  }
};

template <class T, Isa kIsa>
struct LinearMmseKernels {
  static LinearMmse weigh(const T* energies, const T* counts, std::size_t size, double v2,
                          double noise, const T* residual, T* weighted);
};

/// Eq. 1 where the rows of A are orthogonal, with these energies. Writes D times the residual.
template <class T>
LinearMmse weigh_residual(const T* energies, std::size_t rows, double v2, double noise,
                          const T* residual, T* weighted) {
  return dispatch(active_isa(), [&](auto tag) {
    return LinearMmseKernels<T, tag>::weigh(energies, nullptr, rows, v2, noise, residual, weighted);
  });
}

/// The traces alone, from the eigenvalues of AA'.
inline LinearMmse weigh_spectrum(const Spectrum& spectrum, double v2, double noise) {
  const auto values = padded_copy<double>(spectrum.values);
  const auto counts = padded_copy<double>(spectrum.counts);
  return dispatch(active_isa(), [&](auto tag) {
    return LinearMmseKernels<double, tag>::weigh(values, counts, spectrum.values.size(), v2, noise,
                                                 nullptr, nullptr);
  });
}

}  // namespace unmix
