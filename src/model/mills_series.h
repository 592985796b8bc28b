#pragma once

#include <array>

namespace unmix {

inline constexpr double kMillsCentre = 4;
using MillsSeries = std::array<double, 26>;

/// The Chebyshev series of (1 + x) Q(x) / phi(x), in (x - centre) / (x + centre).
const MillsSeries& mills_series();

}  // namespace unmix
