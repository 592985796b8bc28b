// A score for each source, in the manner of EFICA (Koldovsky, Tichavsky and Oja 2006).
#pragma once

#include "separate/objective.h"
#include "separate/whitening.h"

namespace unmix::separation {

/// The variance of g(u) about its best linear fit, for each source.
inline Eigen::ArrayXd score_noise(const Iterate& now) {
  return (now.means.energy - now.relative.diagonal().cwiseAbs2()).array().max(1e-9);
}

/// Each source's error under a score, as its scatter between stretches of the recording shows it.
/// Unlike the formula for independent samples, that sees envelopes which rise and fall together.
inline Eigen::ArrayXd measured_error(const WhiteData& data, const Score& score, const Matrix& w) {
  constexpr std::size_t kEnoughForScatter = 4096;
  const Iterate whole = Objective(*data.recording, score).at(w);
  if (data.recording->table().samples() < kEnoughForScatter)
    return score_noise(whole) / whole.excess.array().square();
  Eigen::ArrayXd scatter = Eigen::ArrayXd::Zero(w.rows());
  data.for_stretches(whole, [&](const Matrix& relative, const Matrix& covariance, double) {
    Matrix leak = relative - whole.relative.diagonal().asDiagonal() * covariance;
    leak.diagonal().setZero();
    scatter += leak.rowwise().squaredNorm().array();
  });
  return scatter / whole.excess.array().square();
}

/// A Newton step on E[psi_i(u_i) u_j] = 0, where psi is the best blend of u and g(u). It is linear
/// in `relative`, which is E[g(u) u'], and in the `covariance` of u.
inline Matrix likelihood_step(const Iterate& now, const Matrix& relative,
                              const Matrix& covariance) {
  const Eigen::ArrayXd blend = now.excess.array() / score_noise(now);
  const Eigen::ArrayXd information = 1 + blend * now.excess.array();
  const Matrix equations =
      covariance +
      blend.matrix().asDiagonal() * (relative - now.relative.diagonal().asDiagonal() * covariance);
  Matrix step = Matrix::Zero(now.w.rows(), now.w.rows());
  for (Index i = 0; i < step.rows(); ++i) {
    for (Index j = 0; j < step.rows(); ++j) {
      const double determinant = information[i] * information[j] - 1;
      // Two near-Gaussian sources can only be kept uncorrelated.
      if (i != j)
        step(i, j) = determinant < 0.05
                         ? covariance(i, j) / 2
                         : (information[j] * equations(i, j) - equations(j, i)) / determinant;
    }
  }
  return step;
}

/// Gives each source the score that estimates it best, and solves the likelihood equations under
/// those scores, without holding the sources uncorrelated. If no score helps, there is no result.
inline std::optional<Iterate> refine_with_own_scores(const WhiteData& data, const Score& usual,
                                                     Matrix w) {
  constexpr double kWorthSwitching = 0.75;
  std::vector<Score> scores(w.rows(), usual);
  Eigen::ArrayXd least = kWorthSwitching * measured_error(data, usual, w);
  bool helps = false;
  for (const Score& candidate :
       {Score{Score::kTanh, 3}, {Score::kTanh, 8}, {Score::kCube}, {Score::kSeventh}}) {
    const Eigen::ArrayXd error = measured_error(data, candidate, w);
    for (Index i = 0; i < error.size(); ++i) {
      if (!(error[i] < least[i])) continue;
      least[i] = error[i];
      scores[i] = candidate;
      helps = true;
    }
  }
  for (int round = 0; helps && round < 30; ++round) {
    Iterate now(w, data.recording->expect(w, scores, {}));
    const Matrix step = likelihood_step(now, now.relative, outer(w, w));
    const double size = step.cwiseAbs().maxCoeff();
    if (size < 1e-5) return now;
    if (!(size < 0.3)) break;
    w -= product(step, w);
    w.rowwise().normalize();
  }
  return std::nullopt;
}

}  // namespace unmix::separation
