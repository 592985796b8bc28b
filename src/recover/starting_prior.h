// Where EM starts when no prior is given. Each is then scaled to the data.
#pragma once

#include <algorithm>

#include "model/prior/components.h"

namespace unmix::recovery {

/// As dense as measurements at this `rate`, M / N, could hope to recover.
inline Components sparse_start(double rate) {
  const double density = std::min(0.25, rate / 2);
  return {{{1 - density, 0, 0}, {density, 0, 1 / density}}, {}};
}

/// A spike and evenly spaced Gaussians, on the side of 0 that `skew`, from -1 to 1, points to.
inline Components levels_start(double skew) {
  Components prior{{{0.75, 0, 0}}, {}};
  for (const double level : {1.0, 2.0, 3.0, 4.0}) {
    const double mean = std::abs(skew) > 0.5 ? std::copysign(level, skew) : 2 * level - 5;
    prior.list.push_back({0.0625, mean, std::abs(skew) > 0.5 ? 0.25 : 1});
  }
  return prior;
}

}  // namespace unmix::recovery
