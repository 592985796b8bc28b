// Whitens noise that is correlated across the antennas.
#pragma once

#include "detect/faults.h"
#include "simd/cholesky.h"
#include "simd/load_lanes.h"

UNMIX_KERNEL_BEGIN

template <class V>
class NoiseCovariance {
  using C = Complex<V>;

 public:
  UNMIX_HD NoiseCovariance(const MatrixLayout& source, Scratch& scratch)
      : source_(source),
        size_(source.rows),
        full_(scratch.take<C>(size_ * size_)),
        lower_(size_, scratch),
        whitener_(size_, scratch),
        vector_(scratch.take<C>(lower_.padded_size())) {
    lower_.clear_padding();
    for (std::size_t m = 0; m < size_; ++m) whitener_.ridge(m) = 0;
  }

  /// Factorises the covariance times `factor scale^2`, plus the diagonal `extra`. Returns its mean
  /// diagonal, which is the variance that whitening leaves.
  UNMIX_HD V load(const LaneLayout& lanes, V scale, double factor, const V* extra,
                  Faults<V>& faults) {
    load_lanes(source_, lanes, full_);
    require_hermitian(faults);
    V mean = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) lower_.at(i, j) = entry(i, j) * scale * (scale * factor);
      lower_.at(i, i).re += extra[i];
      mean += lower_.at(i, i).re / size_;
    }
    const V normaliser = 1 / mean;
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) lower_.at(i, j) = lower_.at(i, j) * normaliser;
    }
    whitener_.compute(lower_);
    require_invertible(faults);
    return mean;
  }

  /// Whitens a vector whose entries lie `stride` apart.
  UNMIX_HD void whiten(C* values, std::size_t stride) {
    vector_[lower_.padded_size() - 1] = zero<C>();
    for (std::size_t m = 0; m < size_; ++m) vector_[m] = values[m * stride];
    whitener_.multiply(vector_);
    for (std::size_t m = 0; m < size_; ++m) values[m * stride] = vector_[m];
  }

 private:
  HWY_INLINE const C& entry(std::size_t i, std::size_t j) const { return full_[i * size_ + j]; }

  UNMIX_HD void require_hermitian(Faults<V>& faults) const {
    const V size = magnitude(full_, size_ * size_);
    V asymmetry = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        const C difference = entry(i, j) - conj(entry(j, i));
        asymmetry += abs(difference.re) + abs(difference.im);
      }
      faults.require(entry(i, i).re >= 0, Status::kInvalidInput);
    }
    faults.require(is_finite(size) & (asymmetry <= 1e-4 * size), Status::kInvalidInput);
    faults.require_for_single(size > 1e-34);
  }

  UNMIX_HD void require_invertible(Faults<V>& faults) const {
    // A covariance that was rounded to single precision cannot show a smaller eigenvalue.
    const double limit = source_.number == Number::kFloat32 ? 1e7 : 1e14;
    for (std::size_t m = 0; m < size_; ++m) {
      const V inflation = whitener_.inverse_diagonal(m) * lower_.at(m, m).re;
      faults.require(inflation < std::min(limit, double{kMaxVarianceInflation<V>}),
                     Status::kSingular);
    }
  }

  MatrixLayout source_;
  std::size_t size_;
  C* full_;
  Triangle<C> lower_;
  InverseFactor<C> whitener_;
  C* vector_;
};

UNMIX_KERNEL_END
