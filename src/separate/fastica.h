// FastICA (Hyvarinen 1999). On white data z, with u = Wz:
//
//   1. W+ = E[g(u) z'] - diag(E g'(u)) W
//   2. W = (W+ W+')^(-1/2) W+                for all units in parallel, or
//   3. w = w+ less its part along the units already found, normalised, for one after another.
#pragma once

#include "separate/objective.h"

namespace unmix::separation {

/// Eq. 1.
inline Matrix fixed_point(const Expectations& means, const Matrix& w) {
  return means.product - means.slope.asDiagonal() * w;
}

/// Eqs. 1 and 2.
inline Matrix parallel_step(const Expectations& means, const Matrix& w) {
  return nearest_rotation(fixed_point(means, w));
}

struct Rotation {
  Matrix w;
  bool converged;
};

/// Until no row turns by more than 1 - |cos| = `tol`.
inline Rotation parallel_fastica(const Objective& objective, Matrix w, double tol, Budget& budget) {
  bool converged = false;
  while (!converged && budget.spend()) {
    Matrix next = in_field(parallel_step(objective.expect(w), w), objective.parts());
    converged = 1 - next.cwiseProduct(w).rowwise().sum().cwiseAbs().minCoeff() < tol;
    w = std::move(next);
  }
  return {std::move(w), converged};
}

/// Each unit has the whole budget, which is charged for the slowest.
inline Rotation deflation_fastica(const Objective& objective, Matrix w, double tol,
                                  Budget& budget) {
  const auto width = static_cast<Index>(objective.parts());
  bool converged = true;
  for (Index row = 0; row < w.rows(); row += width) {
    Matrix unit = w.middleRows(row, width) / w.row(row).norm();
    Budget own{budget.most};
    bool settled = false;
    while (!settled && own.spend()) {
      Matrix next = in_field(fixed_point(objective.expect(unit), unit), objective.parts());
      next -= (next * w.topRows(row).transpose()) * w.topRows(row);  // Eq. 3
      next /= next.row(0).norm();
      settled = 1 - (next * unit.row(0).transpose()).norm() < tol;
      unit = next;
    }
    w.middleRows(row, width) = unit;
    converged = converged && settled;
    budget.used = std::max(budget.used, own.used);
  }
  return {std::move(w), converged};
}

}  // namespace unmix::separation
