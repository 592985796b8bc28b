#pragma once

#include "core/isa.h"
#include "unmix/simulate.h"

namespace unmix::simulation {

/// Some vectors, row-major.
struct Vectors {
  std::size_t count;
  std::size_t antennas;
  std::size_t streams;
  std::size_t bits;
  std::complex<float>* h;
  std::complex<float>* x;
  std::complex<float>* y;
  float* sent;  ///< The index of each symbol
  float* llr;
};

template <Isa kIsa>
struct Kernels {
  /// Turns the standard Gaussians in y into Hx, plus noise of this deviation in each part.
  static void transmit(const Vectors& vectors, float deviation);
  static void count(const Vectors& vectors, DetectionTallies& tallies);
};

}  // namespace unmix::simulation
