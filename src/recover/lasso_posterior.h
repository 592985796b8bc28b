// Error bars for the answer of a convex method. A Lasso solution is a fixed point of AMP, so with k
// degrees of freedom and the share b = 1 - k / M of the measurements to spare,
//
//   r = x + A'(y - Ax) / b    is the true x plus Gaussian noise of variance |y - Ax|^2 / (M b^2).
//
// A sparse prior fitted to r gives a posterior, and so the expected error of x.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

template <class T>
struct LassoFit {
  const T* gradient;  ///< A'(y - Ax)
  double residual_energy;
  double degrees_of_freedom;
  double column_energy;
};

/// Fills in all that an answer has beside its x and its objective.
template <class T>
void describe_lasso(const Job<T>& job, const LassoFit<T>& fit, Answer<T>& answer) {
  constexpr int kRounds = 6;
  const auto size = static_cast<Index>(job.columns());
  const auto rows = static_cast<double>(job.rows());
  const double spare = std::max(1 - fit.degrees_of_freedom / rows, 0.05);
  answer.left_out_error = fit.residual_energy / (rows * spare * spare);
  answer.noise = answer.left_out_error * spare;

  Scratch scratch;
  const RowList<T> work = take_rows<T>(scratch, 2, size);
  const auto x = Eigen::ArrayX<T>::Map(answer.x, size);
  const auto r = Eigen::ArrayX<T>::Map(work[0], size) =
      x +
      Eigen::ArrayX<T>::Map(fit.gradient, size) * static_cast<T>(1 / (spare * fit.column_energy));
  const double variance =
      answer.left_out_error / fit.column_energy + kLeastNoise<T> * r.square().mean() + 1e-30;
  const double density =
      std::clamp((fit.degrees_of_freedom + 1) / (2.0 * static_cast<double>(size)), 1e-9, 0.5);
  Components prior{{{1 - density, 0, 0}, {density, 0, x.square().mean() / density + variance}}, {}};
  for (int round = 0; round < kRounds; ++round) {
    MixtureSums sums;
    job.prior->denoise_one(
        {{work[0], variance}, {work[1], answer.var, answer.active}, &prior, &sums});
    prior.learn(sums, false);
  }
  Eigen::ArrayX<T>::Map(answer.var, size) += (x - Eigen::ArrayX<T>::Map(work[1], size)).square();
}

}  // namespace unmix::recovery
