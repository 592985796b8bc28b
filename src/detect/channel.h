// Brings a block to the form every method solves: white noise, entries of H near 1, and
// constellations of unit energy.
#pragma once

#include <optional>

#include "core/lookahead.h"
#include "detect/noise_covariance.h"
#include "simd/math.h"

UNMIX_KERNEL_BEGIN

template <class V>
class Channel {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  /// It has room for the samples of `steps`.
  UNMIX_HD Channel(const Job& job, std::size_t steps, Scratch& scratch)
      : antennas(job.antennas),
        streams(job.streams),
        h(scratch.take<C>(antennas * streams + 1)),
        y(scratch.take<C>(antennas * steps)),
        job_(job),
        weighs_rows_(!job.inputs[kNoiseCov] && (job.inputs[kNoiseDiag] || job.inputs[kHError])),
        row_noise_(scratch.take<V>(antennas)),
        row_scale_(scratch.take<V>(antennas)) {
    h[antennas * streams] = zero<C>();
    if (job.inputs[kHError]) error_ = scratch.take<V>(streams);
    if (job.inputs[kNoiseCov]) covariance_.emplace(job.inputs[kNoiseCov], scratch);
  }

  /// Loads a tile of one step, with y in the form of h.
  UNMIX_HD void load_block(const Tile& tile) {
    load_samples(tile);
    lookahead(tile).fetch(0);
    load_channel(tile, 0);
    faults = faults_before_y_;
    faults.require(is_finite(magnitude(y, antennas)), Status::kInvalidInput);
    for (std::size_t m = 0; m < antennas; ++m) y[m] = y[m] * sample_scale(m);
    if (covariance_) covariance_->whiten(y, 1);
  }

  /// Loads y for all steps, as it is.
  HWY_INLINE void load_samples(const Tile& tile) {
    if (tile.is_first_and_even(kY))
      lines_ =
          CacheLines(antennas, job_.inputs[kY].column_stride, tile.lanes->spacing[kY], V::kWidth);
    load_lanes(job_.inputs[kY], tile.layout(kY), y);
  }

  /// The samples of the next tile, to be fetched while this one is worked on.
  HWY_INLINE Lookahead lookahead(const Tile& tile) const {
    return {lines_, job_.inputs[kY].data + tile.start[kY] + tile.ahead, tile.stride[kY]};
  }

  /// Loads h and the noise of a step, keeping whatever they have in common with the last.
  HWY_INLINE void load_channel(const Tile& tile, std::size_t step) {
    const Operands changed = tile.new_at(step);
    new_noise = (changed & set_of(kNoise)) != 0;
    new_h = (changed & kChannelOperands) != 0 || (new_noise && weighs_rows_);
    if (new_noise && job_.inputs[kNoise])
      load_lanes(job_.inputs[kNoise], tile.layout(kNoise, step), &given_noise_);
    if (new_h) load_whitened(tile, step);
    if (!new_h && !new_noise) return;
    noise_variance = max(weighs_rows_ || covariance_ ? whitened_noise_ : in_our_units(given_noise_),
                         noise_floor());
    faults = channel_faults_;
    if (job_.inputs[kNoise]) faults.require(is_variance(given_noise_), Status::kInvalidInput);
    faults.require_for_single((noise_variance > 1e-22) & (noise_variance < 1e22));
    faults_before_y_ = faults;
  }

  /// Gives h the scale that y lacks, so that the matched filter can take y as it was loaded.
  HWY_INLINE void turn_into_filter() {
    if (!is_rescaled_ && !weighs_rows_) return;
    for (std::size_t m = 0; m < antennas; ++m) scale_row(m, sample_scale(m));
  }

  /// All that y then needs.
  HWY_INLINE void whiten_for_filter(std::size_t step) {
    if (covariance_) covariance_->whiten(y + step * antennas, 1);
  }

  const std::size_t antennas;
  const std::size_t streams;
  C* const h;  ///< Row-major
  C* const y;  ///< [step, antenna]
  V noise_variance;
  Faults<V> faults;
  bool new_h = true;
  bool new_noise = true;

 private:
  HWY_INLINE void load_whitened(const Tile& tile, std::size_t step) {
    channel_faults_ = {0};
    load_lanes(job_.inputs[kH], tile.layout(kH, step), h);
    if (!job_.plan.all_unit_energy) absorb_constellation_gains();
    normalise_units();
    if (covariance_) whiten_covariance(tile, step);
    if (weighs_rows_) whiten_rows(tile, step);
  }

  UNMIX_HD void absorb_constellation_gains() {
    for (std::size_t m = 0; m < antennas; ++m) {
      for (std::size_t k = 0; k < streams; ++k) {
        h[m * streams + k] = h[m * streams + k] * job_.plan.template modulation<T>(k).gain;
      }
    }
  }

  HWY_INLINE void measure_level() {
    level_ = magnitude(h, antennas * streams) * (1.0 / static_cast<double>(antennas * streams));
  }

  HWY_INLINE void scale_row(std::size_t m, V scale) {
    C* const row = h + m * streams;
    for (std::size_t k = 0, count = streams; k < count; ++k) row[k] = row[k] * scale;
  }

  HWY_INLINE void normalise_units() {
    measure_level();
    channel_faults_.require(is_finite(level_), Status::kInvalidInput);
    // Further out, variances in the caller's units do not fit single precision.
    channel_faults_.require_for_single((level_ > 0x1p-52) & (level_ < 0x1p52));
    const auto far_from_one =
        (level_ > std::numeric_limits<T>::min()) & ((level_ < 0x1p-8) | (level_ > 0x1p8));
    is_rescaled_ = any(far_from_one);
    scale_ = 1;
    if (!is_rescaled_) return;
    scale_ = select(far_from_one, 1 / power_of_two_below(level_), 1);
    for (std::size_t m = 0; m < antennas; ++m) scale_row(m, scale_);
    level_ *= scale_;
  }

  HWY_INLINE V sample_scale(std::size_t m) const {
    return weighs_rows_ ? scale_ * row_scale_[m] : scale_;
  }

  HWY_INLINE V in_our_units(V variance) const {
    return variance * scale_ * (job_.is_real ? scale_ + scale_ : scale_);
  }

  /// Caps a stream's SNR near 130 dB, which keeps H'H + noise invertible in double precision.
  HWY_INLINE V noise_floor() const {
    return level_ * level_ * (1e-13 * static_cast<double>(antennas)) + 1e-25;
  }

  static HWY_INLINE MaskOf<V> is_variance(V value) { return is_finite(value) & (value >= 0); }

  /// The error in row m of H, times symbols it is independent of, is more noise at antenna m.
  UNMIX_HD V estimation_noise(const Tile& tile, std::size_t step, std::size_t m) {
    MatrixLayout row = job_.inputs[kHError];
    row.data += static_cast<std::ptrdiff_t>(m) * row.row_stride;
    row.rows = 1;
    load_lanes(row, tile.layout(kHError, step), error_);
    V sum = 0;
    for (std::size_t k = 0; k < streams; ++k) {
      const T gain = job_.plan.template modulation<T>(k).gain;
      channel_faults_.require(is_variance(error_[k]), Status::kInvalidInput);
      sum += in_our_units(error_[k] * gain * gain);
    }
    return sum;
  }

  /// Scales each row down to the noise of the quietest, so that a dead antenna overflows nothing.
  UNMIX_HD void whiten_rows(const Tile& tile, std::size_t step) {
    const bool is_given = static_cast<bool>(job_.inputs[kNoiseDiag]);
    if (is_given && (tile.new_at(step) & set_of(kNoiseDiag)) != 0)
      load_lanes(job_.inputs[kNoiseDiag], tile.layout(kNoiseDiag, step), row_noise_);
    const V least = noise_floor();
    V quietest = std::numeric_limits<T>::max();
    MaskOf<V> valid = V(0) <= 0;
    for (std::size_t m = 0; m < antennas; ++m) {
      const V given = is_given ? row_noise_[m] : given_noise_;
      valid = valid & is_variance(given);
      V noise = max(in_our_units(given), least);
      if (error_ != nullptr) noise += estimation_noise(tile, step, m);
      quietest = min(quietest, noise);
      row_scale_[m] = noise;
    }
    channel_faults_.require(valid, Status::kInvalidInput);
    whitened_noise_ = quietest;
    for (std::size_t m = 0; m < antennas; ++m) {
      row_scale_[m] = sqrt(quietest / row_scale_[m]);
      scale_row(m, row_scale_[m]);
    }
    // No row's noise is below the floor, and rows only shrink, so the floor holds as it is.
  }

  UNMIX_HD void whiten_covariance(const Tile& tile, std::size_t step) {
    for (std::size_t m = 0; m < antennas; ++m)
      row_noise_[m] = error_ != nullptr ? estimation_noise(tile, step, m) : 0;
    whitened_noise_ = covariance_->load(tile.layout(kNoiseCov, step), scale_, job_.is_real ? 2 : 1,
                                        row_noise_, channel_faults_);
    for (std::size_t k = 0; k < streams; ++k) covariance_->whiten(h + k, streams);
    measure_level();
  }

  const Job& job_;
  CacheLines lines_;
  bool weighs_rows_;
  bool is_rescaled_ = false;
  V given_noise_;
  V whitened_noise_;
  V level_;  ///< The mean of |re| + |im| over H
  V scale_;
  Faults<V> channel_faults_;
  Faults<V> faults_before_y_;
  V* row_noise_;
  V* row_scale_;
  V* error_ = nullptr;
  std::optional<NoiseCovariance<V>> covariance_;
};

UNMIX_KERNEL_END
