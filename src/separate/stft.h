// The pieces of a short-time Fourier transform.
#pragma once

#include <numbers>
#include <unsupported/Eigen/FFT>

namespace unmix::separation {

/// Periodic, so that frames half a length apart sum to 1.
inline Eigen::ArrayXd hann(std::size_t length) {
  const auto size = static_cast<double>(length);
  const auto phase = Eigen::ArrayXd::LinSpaced(static_cast<Eigen::Index>(length), 0, size - 1);
  return (phase * (std::numbers::pi / size)).sin().square();
}

/// Each thread keeps its own tables.
inline Eigen::FFT<double>& thread_fft() {
  using Fft = Eigen::FFT<double>;
  thread_local Fft fft({}, static_cast<Fft::Flag>(Fft::HalfSpectrum | Fft::Unscaled));
  return fft;
}

/// Writes `length / 2 + 1` frequencies.
inline void real_fft(const double* samples, std::size_t length, std::complex<double>* spectrum) {
  thread_fft().fwd(spectrum, samples, static_cast<Eigen::Index>(length));
}

/// The inverse, times `length`.
inline void inverse_real_fft(const std::complex<double>* spectrum, std::size_t length,
                             double* samples) {
  thread_fft().inv(samples, spectrum, static_cast<Eigen::Index>(length));
}

}  // namespace unmix::separation
