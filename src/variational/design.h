// A regression problem, centred, weighted and scaled so that y and each column have about unit
// variance.
#pragma once

#include "core/dense.h"
#include "steps/noise_model.h"
#include "unmix/regress.h"

namespace unmix::variational {

/// Its `samples` are the total weight, less 1 for an intercept.
template <class E>
struct Design : NoiseModel<E> {
  MatrixOf<E> x;
  VectorOf<E> y;
};

/// A Gaussian posterior over some of the columns.
template <class E>
struct Coefficients {
  std::vector<Index> kept = {};
  VectorOf<E> mean = {};
  MatrixOf<E> covariance = {};
  MatrixOf<E> reduction = {};  ///< Or else R, with the covariance diag(1 / precisions) - RR'
  Vector precisions = {};
  double noise = 0;
  // These are of every column, and empty if all are kept for certain.
  Vector inclusion = {};
  Vector free_variances = {};  ///< Were a column's coefficient free of its prior
};

}  // namespace unmix::variational
