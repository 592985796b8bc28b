// Monte-Carlo chunks. The draws depend on the key alone, so chunks may run anywhere, in any order.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "unmix/code.h"
#include "unmix/detect.h"
#include "unmix/recover.h"

namespace unmix {

struct ChunkKey {
  std::uint64_t seed = 0;
  std::uint32_t point = 0;
  std::uint32_t chunk = 0;
};

/// A sum over trials, and the sum of the squares, which gives its standard error.
struct Tally {
  void add(double value) {
    sum += value;
    squares += value * value;
  }

  double sum = 0;
  double squares = 0;
};

struct LinkModel {
  std::size_t antennas = 4;
  std::size_t streams = 4;
  Constellation modulation = Constellation::named("16qam");
  double snr_db = 20;  ///< The mean power of Hx over that of the noise
  /// Between neighbours, falling exponentially, in [0, 1).
  double receive_correlation = 0;
  double transmit_correlation = 0;
  /// Optional: [count, antennas, streams] to draw from, in place of Rayleigh fading.
  ArrayView channels = {};
  /// Optional: `channel_level(channels)`, which saves each chunk a pass over a large set.
  std::optional<double> level = std::nullopt;
};

/// The root mean square of the real and imaginary parts, by which drawn channels are divided.
double channel_level(const ArrayView& channels);

/// A trial is a vector.
struct DetectionTallies {
  Tally bit_errors;
  Tally symbol_errors;
  Tally lost_information;  ///< In bits, to a decoder that believes the LLRs
  Tally wrong;             ///< Vectors with any error
  Tally flagged;           ///< Vectors with a status
};

/// Runs every method on the same draws, on the calling thread. `execution` gives only the progress.
std::vector<DetectionTallies> simulate(const LinkModel& link,
                                       const std::vector<DetectOptions>& methods,
                                       const ChunkKey& key, std::size_t vectors,
                                       const Execution& execution = {});

/// A codeword fills the streams of one vector after another, and random bits fill up its last.
struct CodedLinkModel {
  LinkModel link;
  Ldpc code;
  /// The vectors for which a channel holds. Each codeword starts on a new one.
  std::size_t coherence = 1;
  /// The most detections of a block. While the decoder's checks fail, its extrinsic LLRs go back to
  /// the detector as priors.
  int rounds = 1;
  int iterations = 20;  ///< The decoder's, in each round
};

/// A trial is a block.
struct CodedTallies {
  DetectionTallies detection;  ///< Of the first round, before decoding
  Tally bit_errors;            ///< Among the k bits
  Tally wrong;
};

std::vector<CodedTallies> simulate(const CodedLinkModel& coded,
                                   const std::vector<DetectOptions>& methods, const ChunkKey& key,
                                   std::size_t blocks, const Execution& execution = {});

/// A Gaussian matrix, drawn anew for each chunk, and Bernoulli-Gaussian signals.
struct SensingModel {
  std::size_t rows = 250;
  std::size_t columns = 500;
  double density = 0.1;
  double snr_db = 40;
  bool is_complex = false;
  double success_db = -20;  ///< A signal with a larger NMSE counts as wrong
};

/// A trial is a signal.
struct RecoveryTallies {
  Tally error;   ///< |estimate - x|^2
  Tally energy;  ///< |x|^2
  Tally wrong;
  Tally flagged;
};

std::vector<RecoveryTallies> simulate(const SensingModel& sensing,
                                      const std::vector<RecoverOptions>& methods,
                                      const ChunkKey& key, std::size_t signals,
                                      const Execution& execution = {});

}  // namespace unmix
