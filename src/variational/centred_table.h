// A regression's samples: centred, weighted, and in units that can be squared without overflow.
#pragma once

#include "core/dense.h"
#include "unmix/array.h"

namespace unmix::variational {

/// It has a column for each real or imaginary part of x, and then for those of y.
class CentredTable {
 public:
  CentredTable(const ArrayView& x, const ArrayView& y, const ArrayView& given_weights, bool centres,
               int threads);

  auto samples() const { return samples_.topRows(rows_); }
  /// Whether a column with this energy, in its unit, is constant but for rounding.
  bool is_constant(double energy) const { return energy <= 1e-28 * total_weight; }

  const Index x_parts;
  const Index y_parts;
  double total_weight = 0;
  Vector means;
  Vector units;
  Vector spreads;  ///< The mean absolute deviations, in those units

 private:
  /// Whole panels of rows, from `first`. Those past the end have no weight.
  void read(Index first, Eigen::Ref<Matrix> block) const;
  /// Adds each column's deviations, and their absolute values, to the two columns of `sums`.
  void centre(Index first, Eigen::Ref<Matrix> block, Eigen::Ref<Matrix> sums) const;
  /// Both use one block of rows in every `stride`.
  template <class Add>
  Matrix sum(Index columns, Index stride, const Add& add) const;
  void choose_centres_and_units(bool centres, Index stride);
  bool condense(bool centres);

  ArrayView x_;
  Matrix y_;
  Vector weights_;
  Index columns_;
  int threads_;
  Matrix samples_;  ///< Of a long table, a few others with the same inner products
  Index rows_;
};

}  // namespace unmix::variational
