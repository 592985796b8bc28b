// All the policy of the search. `auto` runs FastICA on more and more of the data, and refines
// with Picard-O where FastICA slows down:
//
//   data                        solver                  until
//   a part of the training half FastICA                 each unit is near a source
//   the training half           FastICA, then Picard-O  the gradient is below its sampling error
//   all                         FastICA, then Picard-O  `tol`, at a point that is no saddle
#include "separate/search.h"

#include "separate/fastica.h"
#include "separate/picard.h"

namespace unmix::separation {
namespace {

struct Stop {
  Iterate at;
  bool is_near;
};

/// FastICA, for as long as the sources grow less Gaussian or its steps shrink quickly, and until
/// `is_near(iterate, shrinkage)`, which is told by how much the next step should cut the gradient.
template <class IsNear>
Stop while_fast(const Objective& objective, const Matrix& start, Budget& budget,
                const IsNear& is_near) {
  constexpr int kMostSteps = 30;
  Iterate now = objective.at(start);
  double last_angle = 1;
  double last_contrast = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    const double angle = now.newton_angle();
    const double contrast = now.contrast();
    // Only steps that shrink tenfold can be trusted to go on so.
    if (is_near(now, step > 0 && angle < 0.1 * last_angle ? 1.5 * angle / last_angle : 1))
      return {std::move(now), true};
    const bool slow = step > 1 && angle > 0.6 * last_angle && contrast < 1.01 * last_contrast;
    if (slow || !budget.spend()) break;
    const Matrix next = parallel_step(now.means, now.w);
    if (!outer(next, next).isIdentity(1e-8)) break;
    last_angle = angle;
    last_contrast = contrast;
    now = objective.at(next);
  }
  return {std::move(now), false};
}

/// Picard-O, and again from beside each saddle at which it stops.
Iterate refine(const Objective& objective, Iterate now, double tol, Budget& budget) {
  constexpr int kMostEscapes = 4;
  now = picard(objective, std::move(now), tol, budget);
  for (int escape = 0; escape < kMostEscapes && now.steepest < tol; ++escape) {
    const std::optional<Matrix> beside = off_saddles(objective, now);
    if (!beside) break;
    now = picard(objective, objective.at(*beside), tol, budget);
  }
  return now;
}

/// FastICA until it is within `angle` of an optimum.
Stop approach(const Objective& objective, const Matrix& start, double angle, Budget& budget) {
  return while_fast(objective, start, budget, [&](const Iterate& now, double) {
    return now.newton_angle() < angle && objective.is_in_basin(now);
  });
}

/// The rotation of the recording's z that one more step of FastICA gives.
Matrix step_from(const Objective& objective, const Iterate& now) {
  return nearest_rotation(objective.on_data(parallel_step(now.means, now.w)));
}

/// Far from the answer a part of the data points the way, if it is too large to overfit.
Matrix rough_start(const WhiteData& data, const Score& score, const Matrix& w, Budget& budget) {
  constexpr double kRoughAngle = 0.3;
  const Recording& recording = *data.recording;
  // The complex scores are steep at zero. A source that fades there can look super-Gaussian while
  // mixtures of such sources look slightly sub-Gaussian, and hold the search. Kurtosis has no such
  // false optimum.
  if (data.parts() == 2 && score.shape != Score::kCube) {
    const Objective half(recording, {Score::kCube}, Pass::training(), data.training_covariance());
    return step_from(half, approach(half, w, kRoughAngle / 3, budget).at);
  }
  const std::size_t enough = std::max<std::size_t>(4000, 3 * w.size());
  const Pass part = Pass::training(divide_up(enough, Table::kStretches / 2 * Table::kBlock));
  if (2 * part.most_blocks > recording.table().blocks_in(0) || !recording.is_circular()) return w;
  const Matrix identity = Matrix::Identity(w.rows(), w.cols());
  const Objective few(recording, score, part,
                      recording.expect(identity, {{Score::kLinear}}, part).product);
  return step_from(few, approach(few, w, kRoughAngle, budget).at);
}

Matrix fit_training_half(const WhiteData& data, const Score& score, const Matrix& start,
                         Budget& budget) {
  constexpr int kMostRefinements = 100;
  const Objective half(*data.recording, score, Pass::training(), data.training_covariance());
  const double sampling_error = 1 / std::sqrt(data.recording->table().samples());
  // A step leaves about the square of its angle.
  const double angle = std::sqrt(sampling_error);
  auto [now, is_near] = approach(half, rough_start(data, score, start, budget), angle, budget);
  if (is_near) return step_from(half, now);
  Budget few{std::min(budget.most, budget.used + kMostRefinements), budget.used};
  now = refine(half, std::move(now), 0.03 * sampling_error, few);
  budget.used = few.used;
  return nearest_rotation(half.on_data(now.w));
}

/// Whether the fit to the training half is beaten, on that half, by a different one. Overfitting
/// favours it there, so it must have stopped at a poor optimum, and would condemn a good fit.
bool misses_an_optimum(const WhiteData& data, const Score& score, const Matrix& trained,
                       const Matrix& other) {
  const Matrix overlaps = complex_form(outer(other, trained), data.parts()).cwiseAbs2();
  if (overlaps.rowwise().maxCoeff().minCoeff() > 0.9) return false;
  const Objective half(*data.recording, score, Pass::training(), data.training_covariance());
  return half.at(other).contrast() > half.at(trained).contrast();
}

Solution ending_at(Iterate last) {
  const double gradient = last.steepest;
  return {last.w, std::move(last), gradient};
}

Solution fastica_then_refine(const Objective& objective, const Matrix& start, double tol,
                             Budget& budget) {
  // An unchecked step must not stand in for a gradient that only just shows in single precision.
  const bool extrapolates = tol >= 1e-6;
  double expected = 0;
  auto [now, is_near] =
      while_fast(objective, start, budget, [&](const Iterate& each, double shrinkage) {
        expected = each.steepest * (extrapolates ? shrinkage : 1);
        return expected < tol;
      });
  // The pass that would only confirm the last step is not needed.
  if (is_near && now.steepest >= tol && objective.is_in_basin(now) && budget.spend())
    return {parallel_step(now.means, now.w), std::move(now), expected};
  return ending_at(refine(objective, std::move(now), tol, budget));
}

/// One of the textbook algorithms, from the caller's start and on all the data.
Solution run_alone(const Objective& objective, const Matrix& start, const SeparateOptions& options,
                   Budget& budget) {
  const double tol = options.tol.value_or(1e-10);
  const Rotation found = options.algorithm == IcaAlgorithm::kParallel
                             ? parallel_fastica(objective, nearest_rotation(start), tol, budget)
                             : deflation_fastica(objective, start, tol, budget);
  Solution solution = ending_at(objective.at(found.w));
  solution.converged = found.converged;
  return solution;
}

}  // namespace

Solution search(const WhiteData& data, const Score& score, const Matrix& start,
                const SeparateOptions& options) {
  const Objective objective(*data.recording, score);
  const bool automatic = options.algorithm == IcaAlgorithm::kAuto;
  const bool by_gradient = automatic || options.algorithm == IcaAlgorithm::kPicard;
  const double tol = options.tol.value_or(1e-5);
  const Matrix rotation = nearest_rotation(start);
  // The training half starts the full fit, with a part of its budget, unless the caller has.
  const bool leads = automatic && !options.keeps_order;
  Budget training{leads ? options.max_iter / 4 : SeparateOptions{}.max_iter};
  Matrix trained = fit_training_half(data, score, rotation, training);
  Budget budget{options.max_iter, leads ? training.used : 0};
  Solution found = automatic
                       ? fastica_then_refine(objective, leads ? trained : rotation, tol, budget)
                   : by_gradient ? ending_at(refine(objective, objective.at(rotation), tol, budget))
                                 : run_alone(objective, start, options, budget);
  if (by_gradient) found.converged = found.gradient < tol;
  if (Budget again{SeparateOptions{}.max_iter}; misses_an_optimum(data, score, trained, found.w))
    trained = fit_training_half(data, score, found.w, again);
  found.trained = std::move(trained);
  found.iterations = budget.used;
  return found;
}

}  // namespace unmix::separation
