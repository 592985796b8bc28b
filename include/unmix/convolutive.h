#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "unmix/array.h"
#include "unmix/execution.h"

namespace unmix {

struct ConvolutiveOptions {
  /// Unset, one for each microphone. With fewer, the rest is taken to be steady background.
  std::optional<int> components = std::nullopt;
  /// The samples in a frame and the taps of each filter: a power of two from 64 to 65,536. It must
  /// span most of the room's echo, yet leave many frames. Unset, it follows from the recording's
  /// length, and is at most 16,384.
  std::optional<int> frame = std::nullopt;
  int iterations = 20;
};

/// Filters that give each source as each microphone hears it. The loudest at the first comes first.
struct ConvolutiveSeparation {
  /// The sources at the first microphone, [samples, components], of data [samples, microphones].
  std::vector<double> sources(const ArrayView& data, const Execution& execution = {}) const;

  std::size_t microphones = 0;
  std::size_t components = 0;
  std::size_t taps = 0;
  /// [microphones, components, microphones, taps]: for each that hears, a bank for `apply_filters`.
  std::vector<double> filters;
  /// [microphones, components]: the root mean square of each source at each microphone.
  std::vector<double> levels;
  /// False if every output is steady, since changes of loudness are all that tells sources apart,
  /// or if the microphones all heard the same. It does not count the sources.
  bool separated = false;
};

/// Separates real data [samples, microphones], from 2 to 8 microphones in a room, by independent
/// vector analysis. A wrong call, or data that are not finite, throw `std::invalid_argument`.
ConvolutiveSeparation separate_convolutive(const ArrayView& data,
                                           const ConvolutiveOptions& options = {},
                                           const Execution& execution = {});

/// Gives [samples, outputs] from real data [samples, inputs] and real `filters` [outputs, inputs,
/// taps]. The number of taps is a power of two, and the middle one, `taps / 2`, has no delay.
std::vector<double> apply_filters(const ArrayView& filters, const ArrayView& data,
                                  const Execution& execution = {});

}  // namespace unmix
