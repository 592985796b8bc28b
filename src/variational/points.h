// A Gaussian's log-density is linear in the features 1, x and xx'. So the E step is one product
// with the features, and the statistics are another, and both are made while a block is in cache.
#pragma once

#include "core/dense.h"
#include "core/isa.h"
#include "unmix/cluster.h"

namespace unmix::variational {

/// Data as the mixture sees them: (x - centre) / scale.
struct Points {
  Index dimensions() const { return centre.size(); }
  /// 1, each x, each square, and with `crossed` each product below the diagonal, column by column.
  Index features() const {
    return 1 + 2 * dimensions() + (crossed ? dimensions() * (dimensions() - 1) / 2 : 0);
  }

  ArrayView data;
  const double* weights;  ///< Or null
  Vector centre;
  Vector scale;
  bool crossed;
  Vector blur;  ///< Added to each square
  int threads;
};

struct Assignment {
  Matrix statistics;  ///< [components, features], summed with the responsibilities
  double log_normaliser = 0;

  void operator+=(const Assignment& other) {
    statistics += other.statistics;
    log_normaliser += other.log_normaliser;
  }
};

template <Isa kIsa>
struct Kernels {
  static Assignment assign(const Points& points, const Matrix& coefficients,
                           double* responsibilities);
};

/// Takes responsibilities in proportion to exp(coefficients features). If `responsibilities` is
/// given they are written there, [samples, components], in place of the statistics.
inline Assignment assign(const Points& points, const Matrix& coefficients,
                         double* responsibilities = nullptr) {
  return dispatch(active_isa(), [&](auto tag) {
    return Kernels<tag>::assign(points, coefficients, responsibilities);
  });
}

}  // namespace unmix::variational
