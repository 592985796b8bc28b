// Orthonormal transforms, and the operator that samples one.
#include "model/transform.h"

#include <numbers>
#include <unsupported/Eigen/FFT>

#include "core/scratch.h"
#include "model/linear_map.h"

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

template <class T>
class SampledMap final : public LinearMap<T> {
 public:
  SampledMap(const Samples& samples, std::size_t parts, double scale)
      : LinearMap<T>(samples.positions.size() *
                         std::max<std::size_t>(1, samples.coils.size() / samples.shape.elements()) *
                         parts,
                     samples.shape.elements() * parts),
        samples_(samples),
        parts_(parts),
        per_coil_(samples.positions.size() * parts),
        scale_(static_cast<T>(samples.coils.empty() ? scale : 1)),
        phases_(samples.phases.begin(), samples.phases.end()) {
    for (const auto& sensitivity : samples.coils) coils_.emplace_back(sensitivity * scale);
  }

  void forward(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    Scratch scratch;
    T* const work = scratch.take<T>(this->columns);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t coil = 0; coil * per_coil_ < this->rows; ++coil) {
        std::copy_n(in[row], this->columns, work);
        if (!coils_.empty()) modulate(&coils_[coil * this->columns / 2], 1, this->columns, work);
        transform(samples_.transform, false, samples_.function, samples_.shape, parts_, work);
        T* const measured = out[row] + coil * per_coil_;
        for_each_sample(
            [&](std::size_t i, std::size_t place) { measured[i] = work[place] * scale_; });
        if (!phases_.empty()) modulate(phases_.data(), 1, per_coil_, measured);
      }
    }
  }

  void adjoint(RowList<T> in, RowList<T> out, const ProductOptions&) const override {
    Scratch scratch;
    T* const measured = scratch.take<T>(per_coil_);
    T* const spare = scratch.take<T>(this->rows > per_coil_ ? this->columns : 0);
    for (std::size_t row = 0; row < in.size(); ++row) {
      for (std::size_t coil = 0; coil * per_coil_ < this->rows; ++coil) {
        T* const work = coil == 0 ? out[row] : spare;
        std::copy_n(in[row] + coil * per_coil_, per_coil_, measured);
        if (!phases_.empty()) modulate(phases_.data(), -1, per_coil_, measured);
        std::fill_n(work, this->columns, 0);
        for_each_sample(
            [&](std::size_t i, std::size_t place) { work[place] = measured[i] * scale_; });
        transform(samples_.transform, true, samples_.function, samples_.shape, parts_, work);
        if (!coils_.empty()) modulate(&coils_[coil * this->columns / 2], -1, this->columns, work);
        for (std::size_t i = 0; coil > 0 && i < this->columns; ++i) out[row][i] += work[i];
      }
    }
  }

 private:
  template <class Visitor>
  void for_each_sample(const Visitor& visit) const {
    std::size_t i = 0;
    for (const std::size_t position : samples_.positions) {
      visit(i++, position * parts_);
      if (parts_ == 2) visit(i++, 2 * position + 1);
    }
  }

  /// Multiplies by the factors or, for `sign` -1, their conjugates.
  static void modulate(const std::complex<T>* factors, T sign, std::size_t size, T* values) {
    for (std::size_t i = 0; i < size; i += 2) {
      const T re = factors[i / 2].real();
      const T im = factors[i / 2].imag() * sign;
      const T real_part = values[i] * re - values[i + 1] * im;
      values[i + 1] = values[i] * im + values[i + 1] * re;
      values[i] = real_part;
    }
  }

  const Samples& samples_;
  std::size_t parts_;
  std::size_t per_coil_;
  T scale_;
  std::vector<std::complex<T>> phases_;
  std::vector<std::complex<T>> coils_;
};

}  // namespace

template <class T>
void transform(Transform kind, bool inverse, const TransformFunction& function, const Shape& shape,
               std::size_t parts, T* data) {
  if (kind == Transform::kHadamard) return hadamard(shape.elements() * parts, parts, data);
  if (!function) return along_every_axis(kind, inverse, shape, parts, data);
  function(kind, inverse, data, parts == 2 ? kElementType<std::complex<T>> : kElementType<T>,
           shape);
}

template <class T>
MapPointer<T> make_map(const Samples& samples, std::size_t parts, double scale) {
  return std::make_shared<SampledMap<T>>(samples, parts, scale);
}

#define UNMIX_INSTANTIATE(T)                                                                    \
  template void transform(Transform, bool, const TransformFunction&, const Shape&, std::size_t, \
                          T*);                                                                  \
  template MapPointer<T> make_map(const Samples&, std::size_t, double);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)

}  // namespace unmix
