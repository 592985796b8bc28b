// Complex data are worked on as real ones, with real and imaginary parts in alternate rows.
#pragma once

#include "separate/recording.h"

namespace unmix::separation {

/// A basis of the data's numerical range, in which they are white.
struct Whitening {
  Matrix to_white;
  Matrix from_white;
  Vector scale;  ///< Of each channel
};

/// From the correlations, so that no channel's units matter. Constant channels are left out.
Whitening whiten(const SampleMoments& moments, std::size_t parts, bool single);

/// The same range on the principal axes, strongest first, signed as scikit-learn signs them.
Whitening on_principal_axes(const Whitening& whitening, std::size_t parts);

}  // namespace unmix::separation
