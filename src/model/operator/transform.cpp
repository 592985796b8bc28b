// The orthonormal Fourier, cosine and Hadamard transforms.
#include "model/operator/transform.h"

#include <numbers>
#include <unsupported/Eigen/FFT>

namespace unmix {
namespace {

using Line = std::vector<std::complex<double>>;

void fourier(Line& line, bool inverse) {
  if (line.size() == 1) return;
  thread_local Eigen::FFT<double> fft(Eigen::FFT<double>::impl_type(),
                                      Eigen::FFT<double>::Unscaled);
  Line result;
  inverse ? fft.inv(result, line) : fft.fwd(result, line);
  const double scale = 1 / std::sqrt(line.size());
  for (std::size_t i = 0; i < line.size(); ++i) line[i] = result[i] * scale;
}

/// The DCT-II is the Fourier transform of the line followed by its mirror image, less a phase.
void cosine(Line& line, bool inverse) {
  const std::size_t n = line.size();
  const auto phase = [&](std::size_t k) {
    return std::polar(1.0, -std::numbers::pi * static_cast<double>(k) / static_cast<double>(2 * n));
  };
  Line doubled(2 * n);
  if (inverse) {
    doubled[0] = line[0] * std::numbers::sqrt2;
    for (std::size_t k = 1; k < n; ++k) {
      doubled[k] = line[k] / phase(k);
      doubled[2 * n - k] = line[k] * phase(k);
    }
  } else {
    for (std::size_t i = 0; i < n; ++i) doubled[i] = doubled[2 * n - 1 - i] = line[i];
  }
  fourier(doubled, inverse);
  for (std::size_t k = 0; k < n; ++k) line[k] = inverse ? doubled[k] : doubled[k] * phase(k);
  if (!inverse) line[0] /= std::numbers::sqrt2;
}

template <class T>
void along_every_axis(Transform kind, bool inverse, const Shape& shape, std::size_t parts,
                      T* data) {
  std::size_t stride = shape.elements();
  for (const std::size_t extent : shape) {
    stride /= extent;
    Line line(extent);
    for (std::size_t index = 0; index < shape.elements() / extent; ++index) {
      T* const first = data + (index / stride * stride * extent + index % stride) * parts;
      const std::size_t step = stride * parts;
      for (std::size_t i = 0; i < extent; ++i)
        line[i] = {first[i * step], parts == 2 ? first[i * step + 1] : 0};
      kind == Transform::kFourier ? fourier(line, inverse) : cosine(line, inverse);
      for (std::size_t i = 0; i < extent; ++i) {
        first[i * step] = static_cast<T>(line[i].real());
        if (parts == 2) first[i * step + 1] = static_cast<T>(line[i].imag());
      }
    }
  }
}

/// In Sylvester's order, in which the transform of an array is that of its flattened form.
template <class T>
void hadamard(std::size_t size, std::size_t parts, T* data) {
  constexpr T kScale = 1 / std::numbers::sqrt2_v<T>;
  for (std::size_t half = parts; half < size; half *= 2) {
    for (T* pair = data; pair != data + size; pair += 2 * half) {
      for (std::size_t i = 0; i < half; ++i) {
        const T difference = pair[i] - pair[i + half];
        pair[i] = (pair[i] + pair[i + half]) * kScale;
        pair[i + half] = difference * kScale;
      }
    }
  }
}

}  // namespace

template <class T>
void transform(Transform kind, bool inverse, const TransformFunction& function, const Shape& shape,
               std::size_t parts, T* data) {
  if (kind == Transform::kHadamard) return hadamard(shape.elements() * parts, parts, data);
  if (!function) return along_every_axis(kind, inverse, shape, parts, data);
  function(kind, inverse, data, parts == 2 ? kElementType<std::complex<T>> : kElementType<T>,
           shape);
}

template void transform(Transform, bool, const TransformFunction&, const Shape&, std::size_t,
                        float*);
template void transform(Transform, bool, const TransformFunction&, const Shape&, std::size_t,
                        double*);

}  // namespace unmix
