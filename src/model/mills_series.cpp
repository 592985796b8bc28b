#include "model/mills_series.h"

#include <cmath>
#include <numbers>

namespace unmix {
namespace {

double mills_ratio(double x) {
  if (x < 3)
    return std::erfc(x / std::numbers::sqrt2) * std::exp(x * x / 2) *
           std::sqrt(std::numbers::pi / 2);
  double fraction = x;  // Laplace's continued fraction
  for (int depth = 200; depth > 0; --depth) fraction = x + depth / fraction;
  return 1 / fraction;
}

MillsSeries interpolate() {
  constexpr int kNodes = 64;
  MillsSeries series{};
  for (int node = 0; node < kNodes; ++node) {
    const double angle = std::numbers::pi * (node + 0.5) / kNodes;
    const double x = kMillsCentre * (1 + std::cos(angle)) / (1 - std::cos(angle));
    for (int n = 0; n < std::ssize(series); ++n) {
      series[n] += (1 + x) * mills_ratio(x) * std::cos(n * angle) * (n == 0 ? 1 : 2) / kNodes;
    }
  }
  return series;
}

}  // namespace

const MillsSeries& mills_series() {
  static const MillsSeries series = interpolate();
  return series;
}

// Made at start-up, since a fork could leave its lock held by another thread.
[[maybe_unused]] static const MillsSeries& made_early = mills_series();

}  // namespace unmix
