// Brings a block to the form every method solves: white noise, entries of H near 1, and
// constellations of unit energy.
#pragma once

#include <optional>

#include "detect/block.h"
#include "simd/cholesky.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

/// The rounding error of a solve is about epsilon times this ratio, C_ii A_ii. Beyond the limit
/// single precision hands over to double, and double calls the matrix singular.
template <class V>
inline constexpr double kMaxVarianceInflation = kIsSingle<V> ? 1e4 : 1e14;

template <class V>
class Channel {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  UNMIX_HD Channel(const Job& job, Scratch& scratch)
      : antennas(job.antennas),
        streams(job.streams),
        h(scratch.take<C>(antennas * streams + 1)),
        y(scratch.take<C>(antennas + 1)),
        job_(job) {
    h[antennas * streams] = y[antennas] = zero<C>();
    if (job.inputs[kHError]) {
      error_ = scratch.take<V>(streams);
      row_scale_ = scratch.take<V>(antennas);
    }
    if (job.inputs[kNoiseCov]) {
      covariance_.emplace(antennas, scratch);
      whitener_.emplace(antennas, scratch);
      full_covariance_ = scratch.take<C>(antennas * antennas);
    }
  }

  /// Loads `block`, keeping whatever it has in common with `previous`, which may be null.
  UNMIX_HD void load_block(const Place* block, const Place* previous) {
    new_noise = !same_operand<V>(block, previous, kNoise);
    new_h = !same_operand<V>(block, previous, kH) || !same_operand<V>(block, previous, kNoiseCov) ||
            !same_operand<V>(block, previous, kHError) || (new_noise && error_ != nullptr);
    if (new_noise && job_.inputs[kNoise]) load(job_, block, kNoise, &given_noise_);
    if (new_h) load_channel(block);
    faults = channel_faults_;
    settle_noise();
    load_received(block);
  }

  const std::size_t antennas;
  const std::size_t streams;
  C* const h;  ///< Row-major
  C* const y;
  V noise_variance;
  Faults<V> faults;
  bool new_h = true;
  bool new_noise = true;

 private:
  UNMIX_HD void load_channel(const Place* block) {
    channel_faults_ = {0, V(0) > 0};
    load(job_, block, kH, h);
    if (!job_.plan.all_unit_energy) absorb_constellation_gains();
    normalise_units();
    if (whitener_) {
      whiten_covariance(block);
    } else if (error_ != nullptr) {
      whiten_rows(block);
    }
  }

  UNMIX_HD void absorb_constellation_gains() {
    for (std::size_t m = 0; m < antennas; ++m) {
      for (std::size_t k = 0; k < streams; ++k) {
        h[m * streams + k] = h[m * streams + k] * job_.plan.template modulation<T>(k).gain;
      }
    }
  }

  UNMIX_HD void measure_level() {
    level_ = magnitude(h, antennas * streams) / (antennas * streams);
  }

  UNMIX_HD void normalise_units() {
    measure_level();
    channel_faults_.require(is_finite(level_), Status::kInvalidInput);
    // Further out, variances in the caller's units do not fit single precision.
    channel_faults_.require_for_single((level_ > 0x1p-52) & (level_ < 0x1p52));
    const auto far_from_one =
        (level_ > std::numeric_limits<T>::min()) & ((level_ < 0x1p-8) | (level_ > 0x1p8));
    scale_ = select(far_from_one, 1 / power_of_two_below(level_), 1);
    if (!any(far_from_one)) return;
    for (std::size_t i = 0; i < antennas * streams; ++i) h[i] = h[i] * scale_;
    level_ *= scale_;
  }

  HWY_INLINE V in_our_units(V variance) const { return variance * scale_ * scale_; }

  /// Caps a stream's SNR near 130 dB, which keeps H'H + noise invertible in double precision.
  HWY_INLINE V noise_floor() const {
    return level_ * level_ * (1e-13 * static_cast<double>(antennas)) + 1e-25;
  }

  /// The error in row m of H, times symbols it is independent of, is more noise at antenna m.
  UNMIX_HD V estimation_noise(const Place* block, std::size_t m) {
    MatrixLayout row = job_.inputs[kHError];
    row.data += static_cast<std::ptrdiff_t>(m) * row.row_stride;
    row.rows = 1;
    load_lanes(row, offsets_of<V>(block, kHError), error_);
    V sum = 0;
    for (std::size_t k = 0; k < streams; ++k) {
      const T gain = job_.plan.template modulation<T>(k).gain;
      channel_faults_.require(is_finite(error_[k]) & (error_[k] >= 0), Status::kInvalidInput);
      sum += in_our_units(error_[k] * gain * gain);
    }
    return sum;
  }

  UNMIX_HD void whiten_rows(const Place* block) {
    const V thermal = max(in_our_units(given_noise_), noise_floor());
    whitened_noise_ = 0;
    for (std::size_t m = 0; m < antennas; ++m) {
      row_scale_[m] = thermal + estimation_noise(block, m);
      whitened_noise_ += row_scale_[m] / antennas;
    }
    for (std::size_t m = 0; m < antennas; ++m) {
      row_scale_[m] = sqrt(whitened_noise_ / row_scale_[m]);
      for (std::size_t k = 0; k < streams; ++k)
        h[m * streams + k] = h[m * streams + k] * row_scale_[m];
    }
    measure_level();
  }

  /// Leaves in `covariance_` the covariance divided by its mean diagonal, `whitened_noise_`.
  UNMIX_HD void load_covariance(const Place* block) {
    load(job_, block, kNoiseCov, full_covariance_);
    const auto entry = [&](std::size_t i, std::size_t j) -> C& {
      return full_covariance_[i * antennas + j];
    };
    const V size = magnitude(full_covariance_, antennas * antennas);
    V asymmetry = 0;
    whitened_noise_ = 0;
    for (std::size_t i = 0; i < antennas; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        const C difference = entry(i, j) - conj(entry(j, i));
        asymmetry += abs(difference.re) + abs(difference.im);
        covariance_->at(i, j) = entry(i, j) * scale_ * scale_;
      }
      channel_faults_.require(entry(i, i).re >= 0, Status::kInvalidInput);
      if (error_ != nullptr) covariance_->at(i, i).re += estimation_noise(block, i);
      whitened_noise_ += covariance_->at(i, i).re / antennas;
    }
    channel_faults_.require(is_finite(size) & (asymmetry <= 1e-4 * size), Status::kInvalidInput);
    channel_faults_.require_for_single(size > 1e-34);
    const V normaliser = 1 / whitened_noise_;
    for (std::size_t i = 0; i < antennas; ++i) {
      for (std::size_t j = 0; j <= i; ++j)
        covariance_->at(i, j) = covariance_->at(i, j) * normaliser;
    }
    covariance_->clear_padding();
  }

  UNMIX_HD void whiten_covariance(const Place* block) {
    load_covariance(block);
    for (std::size_t m = 0; m < antennas; ++m) whitener_->ridge(m) = 0;
    whitener_->compute(*covariance_);
    // A covariance that was rounded to single precision cannot show a smaller eigenvalue.
    const double limit = is_single(job_.inputs[kNoiseCov].type) ? 1e7 : 1e14;
    for (std::size_t m = 0; m < antennas; ++m) {
      const V inflation = whitener_->inverse_diagonal(m) * covariance_->at(m, m).re;
      channel_faults_.require(inflation < std::min(limit, double{kMaxVarianceInflation<V>}),
                              Status::kSingular);
    }
    for (std::size_t k = 0; k < streams; ++k) {
      for (std::size_t m = 0; m < antennas; ++m) y[m] = h[m * streams + k];
      whiten_y();
      for (std::size_t m = 0; m < antennas; ++m) h[m * streams + k] = y[m];
    }
    measure_level();
  }

  UNMIX_HD void whiten_y() {
    y[antennas] = zero<C>();
    whitener_->multiply(y);
  }

  UNMIX_HD void settle_noise() {
    if (job_.inputs[kNoise]) {
      faults.require(is_finite(given_noise_) & (given_noise_ >= 0), Status::kInvalidInput);
    }
    const bool whitened = whitener_ || error_ != nullptr;
    noise_variance = max(whitened ? whitened_noise_ : in_our_units(given_noise_), noise_floor());
    faults.require_for_single((noise_variance > 1e-22) & (noise_variance < 1e22));
  }

  UNMIX_HD void load_received(const Place* block) {
    load(job_, block, kY, y);
    faults.require(is_finite(magnitude(y, antennas)), Status::kInvalidInput);
    for (std::size_t m = 0; m < antennas; ++m) y[m] = y[m] * scale_;
    if (whitener_) {
      whiten_y();
    } else if (error_ != nullptr) {
      for (std::size_t m = 0; m < antennas; ++m) y[m] = y[m] * row_scale_[m];
    }
  }

  const Job& job_;
  V given_noise_;
  V whitened_noise_;
  V level_;  ///< The mean of |re| + |im| over H
  V scale_;
  Faults<V> channel_faults_;
  V* error_ = nullptr;
  V* row_scale_ = nullptr;
  C* full_covariance_ = nullptr;
  std::optional<Triangle<C>> covariance_;
  std::optional<InverseFactor<C>> whitener_;
};

UNMIX_KERNEL_END
