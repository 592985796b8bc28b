// In the manner of EFICA (Koldovsky, Tichavsky and Oja 2006).
#include "separate/adaptive.h"

#include "core/parallel.h"

namespace unmix::separation {
namespace {

/// Each source's error under a score, as its scatter between stretches of the recording shows it.
/// Unlike the formula for independent samples, that sees envelopes which rise and fall together.
Eigen::ArrayXd measured_error(const Recording& recording, const Score& score, const Matrix& w) {
  constexpr std::size_t kStretches = 64;
  const Standing whole(recording, w, {score}, {});
  if (recording.blocks() < 8) return score_noise(whole) / whole.excess.array().square();
  const std::size_t length = divide_up(recording.blocks(), kStretches);
  Eigen::ArrayXd scatter = Eigen::ArrayXd::Zero(w.rows());
  for (std::size_t first = 0; first < recording.blocks(); first += length) {
    const Pass stretch{1, first, first + length};
    const Expectations own = recording.expect(w, {score}, stretch);
    const Matrix linear = recording.expect(w, {{Score::kLinear}}, stretch).product;
    Matrix leak = outer<double>(own.product - whole.relative.diagonal().asDiagonal() * linear, w) *
                  own.samples;
    leak.diagonal().setZero();
    scatter += leak.rowwise().squaredNorm().array();
  }
  return scatter / whole.excess.array().square();
}

/// A Newton step on E[psi_i(u_i) u_j] = 0, where psi is the best blend of u and g(u).
Matrix newton_step(const Standing& now) {
  const Matrix covariance = outer(now.w, now.w);
  const Eigen::ArrayXd blend = now.excess.array() / score_noise(now);
  const Eigen::ArrayXd information = 1 + blend * now.excess.array();
  const Matrix equations =
      covariance + blend.matrix().asDiagonal() *
                       (now.relative - now.relative.diagonal().asDiagonal() * covariance);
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

}  // namespace

Standing refine_with_own_scores(const Recording& recording, const Score& usual,
                                const Standing& found) {
  constexpr double kWorthSwitching = 0.75;
  std::vector<Score> scores(found.w.rows(), usual);
  Eigen::ArrayXd least = kWorthSwitching * measured_error(recording, usual, found.w);
  bool helps = false;
  for (const Score& candidate :
       {Score{Score::kTanh, 3}, {Score::kTanh, 8}, {Score::kCube}, {Score::kSeventh}}) {
    const Eigen::ArrayXd error = measured_error(recording, candidate, found.w);
    for (Index i = 0; i < error.size(); ++i) {
      if (!(error[i] < least[i])) continue;
      least[i] = error[i];
      scores[i] = candidate;
      helps = true;
    }
  }
  Matrix w = found.w;
  for (int round = 0; helps && round < 30; ++round) {
    Standing now(recording, w, scores, {});
    const Matrix step = newton_step(now);
    const double size = step.cwiseAbs().maxCoeff();
    if (size < 1e-5) return now;
    if (!(size < 0.3)) break;
    w -= product(step, w);
    w.rowwise().normalize();
  }
  return found;
}

}  // namespace unmix::separation
