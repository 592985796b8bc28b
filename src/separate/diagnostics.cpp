// The search maximises non-Gaussianity, and finds some in any noise. So a fit is judged by
//
//   1. the non-Gaussianity, on the held-out half, of the sources fitted to the training half;
//   2. the scatter of its estimating equations between stretches, over the curvature that 1
//   confirms;
//   3. how far it moved when the held-out half was added;
//   4. the lagged coherence of its sources, which shows a mixture that is not instantaneous.
#include "separate/diagnostics.h"

#include "separate/adaptive.h"
#include "separate/coherence.h"

namespace unmix::separation {
namespace {

/// The mean over the parts of each source, of an array with a row for each part.
Eigen::ArrayXXd by_source(const Eigen::ArrayXXd& rows, std::size_t parts) {
  const auto from = [&](Index part) {
    return rows(Eigen::seq(part, Eigen::last, parts), Eigen::all);
  };
  return (from(0) + from(static_cast<Index>(parts) - 1)) / 2;
}

/// Step 1. What each held-out piece adds to E[g'(u)] - E[u g(u)] / E[u^2], to first order. By
/// Stein's lemma the sum is 0 for a Gaussian of any variance.
Eigen::ArrayXXd held_out_excess(const WhiteData& data, const Score& score, const Matrix& trained) {
  const HeldOutSums sums = data.recording->held_out(trained, score);
  const double samples = std::max(sums.samples.sum(), 1.0);
  const Eigen::ArrayXXd power = by_source(sums.power, data.parts()) / samples;
  const Eigen::ArrayXXd by_u = by_source(sums.score_by_u, data.parts()) / samples;
  const Eigen::ArrayXd variance = power.rowwise().sum().max(1e-30);
  const Eigen::ArrayXd gain = by_u.rowwise().sum() / variance;
  const Eigen::ArrayXXd surplus = (power.colwise() / variance).rowwise() - sums.samples / samples;
  return by_source(sums.slope, data.parts()) / samples - by_u.colwise() / variance +
         surplus.colwise() * gain;
}

/// A Newton step on the equations of symmetric FastICA and of the whitening, where the sources have
/// this `curvature`. It is linear in `relative`, which is E[g(u) u'], and in the `covariance` of u.
Matrix rotation_step(const Iterate& now, const Eigen::ArrayXd& curvature, const Matrix& relative,
                     const Matrix& covariance) {
  const auto own = [&](Index i, Index j) {
    return std::copysign(1.0, now.excess[i]) *
           (relative(i, j) - now.relative(i, i) * covariance(i, j));
  };
  return Matrix::NullaryExpr(relative.rows(), relative.cols(), [&](Index i, Index j) {
    return (own(i, j) - own(j, i) + curvature[j] * covariance(i, j)) /
           std::max(curvature[i] + curvature[j], 1e-12);
  });
}

/// Step 2. The variance of the solution of the equations that `step_for` solves, entry by entry.
template <class Step>
Eigen::ArrayXXd scatter_of(const WhiteData& data, const Iterate& whole, const Step& step_for) {
  Eigen::ArrayXXd squares = Eigen::ArrayXXd::Zero(whole.w.rows(), whole.w.rows());
  Eigen::ArrayXXd sum = squares;
  double shares = 0;
  data.for_stretches(whole, [&](const Matrix& relative, const Matrix& covariance, double share) {
    const Matrix step = step_for(relative, covariance);
    squares += step.array().square() / share;
    sum += step.array();
    ++shares;
  });
  return (squares - sum.square()).max(0) / (shares - 1);
}

/// For each source, the sum of what leaks in from the others. None gives more than its own power.
Eigen::ArrayXd total_leak(Eigen::ArrayXXd leaks, std::size_t parts) {
  const auto width = static_cast<Index>(parts);
  for (Index i = 0; i < leaks.rows(); i += width) leaks.block(i, i, width, width) = 0;
  return by_source(leaks.min(1.0 / static_cast<double>(parts)).rowwise().sum(), parts);
}

}  // namespace

Diagnosis diagnose(const WhiteData& data, const Score& score, const Solution& found,
                   const std::optional<Iterate>& adapted) {
  // Of 32 pieces of Gaussian noise, those against weigh under a fifth of those in favour about once
  // in a thousand. Unlike a t test, this does not hold a few very loud pieces against a source.
  constexpr double kMostAgainst = 0.2;
  constexpr double kSmall = 0.1;
  const std::size_t parts = data.parts();
  const auto width = static_cast<Index>(parts);
  const Iterate& last = found.last;
  const Eigen::ArrayXXd pieces = held_out_excess(data, score, found.trained);
  const Matrix overlaps = complex_form(outer(last.w, found.trained), parts).cwiseAbs2();
  const Index count = overlaps.rows();

  Diagnosis out{-by_source((adapted ? *adapted : last).excess, parts), {}, {}, {}, false};
  out.identifiable.resize(count);
  Eigen::ArrayXd curvature(last.w.rows());
  Eigen::ArrayXd moved(count);
  for (Index i = 0; i < count; ++i) {
    Index nearest = 0;
    const double overlap = overlaps.row(i).maxCoeff(&nearest);
    const double excess = last.excess[i * width];
    const Eigen::ArrayXd votes = pieces.row(nearest) * std::copysign(1.0, excess);
    const double in_favour = votes.max(0).sum();
    const double against = -votes.min(0).sum();
    out.identifiable[i] = overlap > 0.5 && against < kMostAgainst * in_favour;
    curvature.segment(i * width, width) =
        std::clamp(in_favour - 2 * against, 0.0, std::abs(excess));
    moved[i] = std::min(1 / overlap - 1, static_cast<double>(count - 1));
  }

  Eigen::ArrayXXd leaks = scatter_of(
      data, last, [&](const auto&... sums) { return rotation_step(last, curvature, sums...); });
  // Sources that grow loud together are not independent, and their plane is flatter than it seems.
  if (const Objective objective(*data.recording, score); !objective.is_in_basin(last))
    leaks *= (last.independent_curvature() / objective.curvature(last).max(1e-9)).max(1).square();
  out.interference = total_leak(leaks, parts);
  out.identifiable = out.identifiable && out.interference < 1;
  // Step 3. Doubling the data moves an estimate by about its own error, which step 2 has counted.
  const Eigen::ArrayXd unexplained = (moved - 3 * out.interference).max(0);
  if (adapted) {
    const Eigen::ArrayXXd own = scatter_of(
        data, *adapted, [&](const auto&... sums) { return likelihood_step(*adapted, sums...); });
    out.interference = out.identifiable.select(total_leak(own, parts), out.interference);
  }
  out.lagged_coherence = lagged_coherence(*data.recording, last.w);
  out.interference = (out.interference + unexplained).max(out.lagged_coherence);
  // Among very many sources, even the clearest gathers small leaks that add up to more than a
  // tenth.
  const auto stands_out = out.interference < kSmall || out.identifiable;
  // A few sources that follow each other are no fault of the model, as in a heart or a brain.
  const auto is_delayed = out.lagged_coherence >= kSmall;
  out.separated =
      (2 * is_delayed.count() > count ? (stands_out && !is_delayed).any() : stands_out.any());
  return out;
}

}  // namespace unmix::separation
