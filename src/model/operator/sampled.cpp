// Some of the coefficients of an orthonormal transform, optionally through coils.
#include <bit>
#include <numbers>

#include "core/refuse.h"
#include "model/operator/source.h"
#include "model/operator/transform.h"

namespace unmix {
namespace {

/// Where each measurement lies in the transform.
struct Samples {
  std::size_t rows() const {
    return positions.size() * std::max<std::size_t>(1, coils.size() / shape.elements());
  }

  Transform transform;
  Shape shape;
  std::vector<std::size_t> positions;
  std::vector<std::complex<double>> phases;  ///< Empty if all are 1
  VectorOf<std::complex<double>> coils;
  TransformFunction function;
};

/// Moves a centred position to where the FFT puts it, and gives the phase of the shifted origin.
std::complex<double> uncentre(const Shape& shape, std::size_t& position) {
  std::size_t moved = 0;
  std::size_t stride = shape.elements();
  double turns = 0;
  for (const std::size_t extent : shape) {
    stride /= extent;
    const std::size_t frequency = (position / stride % extent + extent - extent / 2) % extent;
    moved += frequency * stride;
    turns += static_cast<double>(frequency * (extent / 2) % extent) / static_cast<double>(extent);
  }
  position = moved;
  return std::polar(1.0, 2 * std::numbers::pi * turns);
}

Samples samples_of(const Sampling& sampling) {
  const std::size_t elements = sampling.shape.elements();
  const bool is_fourier = sampling.transform == Transform::kFourier;
  if (sampling.shape.rank() == 0 || sampling.mask.size() != elements) {
    refuse("the mask has ", sampling.mask.size(), " entries and shape ", sampling.shape,
           "; it must be an array with one for each element of the signal");
  }
  if (sampling.transform == Transform::kHadamard && !std::has_single_bit(elements)) {
    refuse("the mask has shape ", sampling.shape, "; a Hadamard transform needs powers of two");
  }
  if (!is_fourier && (sampling.coils || sampling.centred))
    refuse("coils and centred apply only to Fourier samples");
  Samples samples{sampling.transform, sampling.shape, {}, {}, {}, sampling.function};
  for (std::size_t i = 0; i < elements; ++i) {
    if (sampling.mask[i] == 0) continue;
    samples.positions.push_back(i);
    if (sampling.centred)
      samples.phases.push_back(uncentre(sampling.shape, samples.positions.back()));
  }
  if (sampling.coils) {
    if (sampling.coils.rank() != 2 || sampling.coils.shape()[1] != static_cast<Index>(elements)) {
      refuse("coils has shape ", sampling.coils.shape(), "; it must be [coils, ", elements, "]");
    }
    samples.coils = complex_values(sampling.coils);
  }
  return samples;
}

template <class T>
class SampledMap final : public LinearMap<T> {
 public:
  SampledMap(const Samples& samples, std::size_t parts, double scale)
      : LinearMap<T>(samples.rows() * parts, samples.shape.elements() * parts),
        samples_(samples),
        parts_(parts),
        per_coil_(samples.positions.size() * parts),
        scale_(static_cast<T>(samples.coils.size() == 0 ? scale : 1)),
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

class SampledSource final : public SourceOf<SampledSource> {
 public:
  explicit SampledSource(Samples samples)
      : SourceOf(Storage::kTransform, samples.rows(), samples.shape,
                 samples.transform == Transform::kFourier),
        samples_(std::move(samples)) {}

  template <class T>
  MapPointer<T> make(std::size_t parts, double scale) const {
    return std::make_shared<SampledMap<T>>(samples_, parts, scale);
  }

  double norm() const override {
    return std::sqrt(samples_.positions.size()) *
           (samples_.coils.size() == 0 ? 1 : samples_.coils.stableNorm() / std::sqrt(columns()));
  }

  /// The entries of the Fourier and Hadamard matrices all have one modulus.
  std::optional<Vector> column_energies(double scale) const override {
    if (samples_.transform == Transform::kDct) return std::nullopt;
    const auto size = static_cast<Index>(columns());
    const double share = static_cast<double>(samples_.positions.size()) / static_cast<double>(size);
    if (samples_.coils.size() == 0) return Vector::Constant(size, share * scale * scale);
    return share * (samples_.coils.reshaped(size, Eigen::AutoSize) * scale).rowwise().squaredNorm();
  }

 private:
  Samples samples_;
};

}  // namespace

Operator::Operator(const Sampling& sampling)
    : Operator(std::make_shared<SampledSource>(samples_of(sampling))) {}

}  // namespace unmix
