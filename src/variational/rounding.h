#pragma once

#include "variational/points.h"

namespace unmix::variational {

/// For each column, in the units of the points, the variance of its rounding to a coarse grid, or
/// 0. Without it every level of the grid would be a cluster of no width.
Vector rounding_variance(const Points& points);

}  // namespace unmix::variational
