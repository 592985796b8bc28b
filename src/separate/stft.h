// The pieces of a short-time Fourier transform.
#pragma once

#include <numbers>
#include <unsupported/Eigen/FFT>

#include "core/dense.h"
#include "core/read.h"

namespace unmix::separation {

/// [samples, channels], with zeros where the data have no sample.
inline Eigen::ArrayXXd read_columns(const ArrayView& data, Index first, Index count) {
  Eigen::ArrayXXd columns = Eigen::ArrayXXd::Zero(count, data.shape()[1]);
  const Index begin = std::max<Index>(first, 0);
  const Index size = std::min(first + count, data.shape()[0]) - begin;
  const auto [row_stride, column_stride] =
      std::pair(data.byte_strides()[0], data.byte_strides()[1]);
  const ArrayView transposed(data.data() + begin * row_stride, data.type(), {columns.cols(), size},
                             {column_stride, row_stride});
  for (Index m = 0; m < columns.cols() && size > 0; ++m)
    read_row(transposed, m, 1, 1, &columns(begin - first, m));
  return columns;
}

/// Periodic, so that frames half a length apart sum to 1.
inline Eigen::ArrayXd hann(std::size_t length) {
  const auto size = static_cast<double>(length);
  const auto phase = Eigen::ArrayXd::LinSpaced(static_cast<Index>(length), 0, size - 1);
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
  thread_fft().fwd(spectrum, samples, static_cast<Index>(length));
}

/// The inverse, times `length`.
inline void inverse_real_fft(const std::complex<double>* spectrum, std::size_t length,
                             double* samples) {
  thread_fft().inv(samples, spectrum, static_cast<Index>(length));
}

}  // namespace unmix::separation
