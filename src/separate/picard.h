// Picard-O (Ablin, Cardoso and Gramfort 2018): L-BFGS on rotations, which converges where the
// sources are not quite independent and FastICA crawls.
//
//   1. G = the skew-symmetric part of diag(sign) E[g(u) u']
//   2. D = -G through L-BFGS's recursion, round the curvature of each plane
//   3. W = exp(a D) W, with a from a line search
#pragma once

#include <deque>
#include <numbers>

#include "separate/objective.h"

namespace unmix::separation {

/// exp(turn) W, by a short series on a fraction of the turn, and squaring.
inline Matrix turned(const Matrix& w, const Matrix& turn) {
  const double size = turn.cwiseAbs().colwise().sum().maxCoeff();
  const int halvings = size > 0.125 ? std::ilogb(size) + 4 : 0;
  const Matrix small = turn / std::exp2(halvings);
  Matrix term = small;
  Matrix sum = Matrix::Identity(w.rows(), w.rows()) + term;
  for (int order = 2; term.cwiseAbs().maxCoeff() > 1e-12; ++order)
    sum += term = product(term, small) / order;
  for (int i = 0; i < halvings; ++i) sum = product(sum, sum);
  return product(sum, w);
}

inline double dot(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

/// L-BFGS's memory, and its two-loop recursion round a diagonal preconditioner.
class QuasiNewton {
 public:
  Matrix direction(const Matrix& gradient, const Eigen::ArrayXXd& diagonal) const {
    Matrix q = gradient;
    std::vector<double> shares;
    for (const auto& [step, change, curvature] : memory_)
      q -= shares.emplace_back(dot(step, q) / curvature) * change;
    q.array() /= diagonal;
    for (std::size_t i = memory_.size(); i-- > 0;)
      q += (shares[i] - dot(memory_[i].change, q) / memory_[i].curvature) * memory_[i].step;
    return -q;
  }

  void remember(const Matrix& step, const Matrix& change) {
    constexpr std::size_t kLength = 20;
    if (const double curvature = dot(step, change); curvature > 0)
      memory_.push_front({step, change, curvature});
    if (memory_.size() > kLength) memory_.pop_back();
  }

  void forget() { memory_.clear(); }

 private:
  struct Pair {
    Matrix step;
    Matrix change;
    double curvature;
  };
  std::deque<Pair> memory_;  ///< Newest first
};

inline Iterate picard(const Objective& objective, Iterate now, double tol, Budget& budget) {
  constexpr double kLongestTurn = 0.5;
  QuasiNewton history;
  while (now.steepest >= tol && budget.spend()) {
    Matrix step = history.direction(now.gradient, now.independent_curvature().max(0.01));  // Eq. 2
    step *= std::min(1.0, kLongestTurn / step.cwiseAbs().maxCoeff());
    for (int trial = 0;; ++trial) {
      Iterate next = objective.at(turned(now.w, step));  // Eq. 3
      // The trapezoid rule gives the fall in the contrast, long after rounding has hidden it.
      const double before = dot(now.gradient, step);
      const double after = dot(gradient_under(now.excess, next.relative), step);
      if (after > -0.9 * before && trial < 4) {
        step *= std::clamp(before / (before - after), 0.1, 0.5);
        continue;
      }
      history.remember(step, next.gradient - now.gradient);
      if (trial == 4 || next.excess.cwiseSign() != now.excess.cwiseSign()) history.forget();
      now = std::move(next);
      break;
    }
  }
  return now;
}

/// Two sources mixed half and half have no gradient either, but the true curvature in their plane
/// is negative. Turns such pairs by 45 degrees, if there are any.
inline std::optional<Matrix> off_saddles(const Objective& objective, const Iterate& now) {
  if (objective.is_in_basin(now)) return std::nullopt;
  const auto width = static_cast<Index>(objective.parts());
  Eigen::ArrayXXd curvature = objective.curvature(now);
  if (curvature.minCoeff() >= 0) return std::nullopt;
  Matrix w = now.w;
  for (Index i = 0, j = 0; curvature.minCoeff(&i, &j) < 0;) {
    i -= i % width;
    j -= j % width;
    w.middleRows(i, width) =
        (now.w.middleRows(i, width) + now.w.middleRows(j, width)) / std::numbers::sqrt2;
    w.middleRows(j, width) =
        (now.w.middleRows(i, width) - now.w.middleRows(j, width)) / std::numbers::sqrt2;
    for (const Index used : {i, j}) {
      curvature.middleRows(used, width).setZero();
      curvature.middleCols(used, width).setZero();
    }
  }
  return w;
}

}  // namespace unmix::separation
