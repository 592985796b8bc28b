// What coded and uncoded sweeps share: the channel, the noise and the counting of errors.
#pragma once

#include "core/isa.h"
#include "core/scratch.h"
#include "simd/random.h"
#include "unmix/simulate.h"

namespace unmix::simulation {

/// Some vectors, row-major.
struct Vectors {
  std::size_t count;
  std::size_t span;  ///< So many in a row share an entry of `h`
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
  static void count(const Vectors& vectors, std::size_t first, std::size_t end,
                    DetectionTallies& tallies);
};

/// Adds the vectors from `first` to `end`, a trial each.
void count_errors(const Vectors& vectors, std::size_t first, std::size_t end,
                  DetectionTallies& tallies);

/// One chunk's link.
class Link {
 public:
  Link(const LinkModel& model, const std::vector<DetectOptions>& methods, const ChunkKey& key);

  /// Enough for `auto` to regroup its doubtful ones, and few enough to stay in cache.
  std::size_t vectors_at_once() const;
  Vectors take_vectors(std::size_t count, std::size_t span, Scratch& scratch) const;

  /// The parts of an entry have unit mean energy.
  void draw_channels(std::complex<float>* h, std::size_t count);
  void draw_noise(const Vectors& vectors);
  /// After both: sends the points that the low bits of these words name.
  void transmit(const std::uint32_t* labels, const Vectors& vectors) const;
  /// Writes one method's extrinsic LLRs to the vectors, and returns how many have a status.
  /// `priors` may be null.
  std::size_t detect(std::size_t method, const Vectors& vectors, const float* priors,
                     Status* status) const;

  std::size_t methods() const { return detectors_.size(); }

  RandomStream random;

 private:
  const LinkModel& model_;
  std::vector<std::complex<float>> points_;
  double level_;  ///< Of the caller's channels
  double noise_;
  std::vector<Detector> detectors_;
};

}  // namespace unmix::simulation
