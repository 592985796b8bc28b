// The E step of a mixture: one pass over the points.
#pragma once

#include "core/isa.h"
#include "variational/conjugate.h"
#include "variational/points.h"

namespace unmix::variational {

/// A point belongs to component k in proportion to exp(log_weights[k] + E ln N(x | factors[k])).
struct Components {
  std::vector<NormalWishart> factors;
  Vector log_weights;
};

/// If either is given, it is written in place of the clouds.
struct PointOutputs {
  double* responsibilities = nullptr;  ///< [points, components], times the points' weights
  double* log_normalisers = nullptr;   ///< [points]
};

struct Assignment {
  std::vector<Cloud> clouds;
  double entropy = 0;  ///< Of the assignments and the missing cells
};

template <Isa kIsa>
struct Kernels {
  static Assignment assign(const Points& points, const Components& components, bool full,
                           const PointOutputs& outputs);
  /// For seeding: writes each row's weighted squared distance from `centre`, or `nearest` where
  /// that is less, and returns their sum. Missing cells count for nothing. The rows are whole
  /// panels.
  static double approach(const Matrix& values, const Vector& weights, const Vector& centre,
                         const Vector& nearest, Vector& out);
};

/// The clouds' scatters are square if `full`, whatever the components' precisions are.
inline Assignment assign(const Points& points, const Components& components, bool full,
                         const PointOutputs& outputs = {}) {
  return dispatch(active_isa(), [&](auto tag) {
    return Kernels<tag>::assign(points, components, full, outputs);
  });
}

}  // namespace unmix::variational
