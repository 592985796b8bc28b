// The steps of independent vector analysis on a band of frequencies.
#pragma once

#include <complex>

#include "core/isa.h"

namespace unmix::separation {

/// Neighbouring frequencies, which share a model of each source's loudness. An entry of an array
/// holds the real parts at all of them and then the imaginary parts, so a lane is a frequency.
struct Band {
  static constexpr std::size_t kWidth = 32;
  static constexpr std::size_t kEntry = 2 * kWidth;

  static std::complex<double> read(const float* array, std::size_t entry, std::size_t frequency) {
    return {array[entry * kEntry + frequency], array[entry * kEntry + kWidth + frequency]};
  }

  void swap_outputs(std::size_t i, std::size_t j) const {
    for (std::size_t m = 0; m < microphones && i != j; ++m) {
      for (std::size_t n = 0; n < kEntry; ++n) {
        std::swap(unmixing[(i * microphones + m) * kEntry + n],
                  unmixing[(j * microphones + m) * kEntry + n]);
        std::swap(mixing[(m * microphones + i) * kEntry + n],
                  mixing[(m * microphones + j) * kEntry + n]);
      }
    }
  }

  std::size_t microphones;
  std::size_t sources;
  std::size_t frames;
  float* spectra;   ///< [frames, microphones]: x, and z = Kx once it is whitened
  float* whitener;  ///< [microphones, microphones]: K, which is lower triangular
  float* unmixing;  ///< [microphones, microphones]: W, whose first rows give the sources from z
  float* mixing;    ///< [microphones, microphones]: the inverse of W
};

template <Isa kIsa>
struct IvaKernels {
  /// Whitens the spectra in place, as if each had noise of power `floor` too, and sets W = I.
  static void whiten(const Band& band, float floor);
  /// The mean of |y|^2 over the band, [sources, frames], where y = Wz.
  static void measure(const Band& band, float* powers);
  /// Updates W for the `weights`, [sources, frames].
  static void update(const Band& band, float* weights);
};

}  // namespace unmix::separation
