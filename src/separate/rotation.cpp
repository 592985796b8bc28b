#include "separate/rotation.h"

#include <deque>
#include <numbers>

#include "core/parallel.h"
#include "core/refuse.h"

namespace unmix::separation {
namespace {

/// exp(turn) W, by a short series on a fraction of the turn, and squaring.
Matrix turned(const Matrix& w, const Matrix& turn) {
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

/// The curvature along each plane if the sources were independent.
Eigen::ArrayXXd pair_curvature(const Vector& excess) {
  const Eigen::ArrayXXd own = excess.cwiseAbs().replicate(1, excess.size());
  return (own + own.transpose()) / 2;
}

double dot(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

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

Matrix gradient_under(const Vector& excess, const Matrix& relative) {
  const Matrix signed_relative = excess.cwiseSign().asDiagonal() * relative;
  return (signed_relative - signed_relative.transpose()) / 2;
}

}  // namespace

Matrix nearest_rotation(const Matrix& w) {
  const Eigenpairs<double> pairs(outer(w, w));
  const Vector scales =
      pairs.values.cwiseMax(1e-15 * pairs.values.maxCoeff()).cwiseSqrt().cwiseInverse();
  const Matrix result =
      product(outer<double>(pairs.vectors * scales.asDiagonal(), pairs.vectors), w);
  // Squaring an ill-conditioned W loses digits, which a second round restores.
  return pairs.values[0] > 1e-6 * pairs.values.maxCoeff() || !(pairs.values[0] > 0)
             ? result
             : nearest_rotation(result);
}

Standing::Standing(const Recording& recording, Matrix rotation, const std::vector<Score>& scores,
                   const Pass& pass)
    : w(std::move(rotation)),
      means(recording.expect(w, scores, pass)),
      relative(outer(means.product, w)),
      excess(means.slope - relative.diagonal()),
      gradient(gradient_under(excess, relative)),
      steepest(gradient.cwiseAbs().maxCoeff()) {
  if (!relative.allFinite() || !excess.allFinite())
    refuse("the score is not finite on these data; with whiten off, they must be white");
}

Matrix Search::in_own_field(Matrix w) const {
  if (parts == 2) return as_real(as_complex(w));
  return w;
}

Matrix Search::fixed_point_of(const Expectations& means, const Matrix& w) const {
  return in_own_field(means.product - means.slope.asDiagonal() * w);
}

bool Search::spend() {
  heartbeat();
  if (iterations == options.max_iter) return false;
  ++iterations;
  return true;
}

Standing Search::run(const Matrix& start) {
  if (options.algorithm == IcaAlgorithm::kDeflation) return deflation(start);
  Matrix w = nearest_rotation(start);
  if (options.algorithm == IcaAlgorithm::kParallel) return parallel(w);

  const double tol = options.tol.value_or(1e-5);
  const bool automatic = options.algorithm == IcaAlgorithm::kAuto;
  // Far from the answer a part of the data points the way, if it is too large to overfit.
  const std::size_t few_blocks =
      divide_up(std::max<std::size_t>(4000, 8 * w.size()), Recording::kBlock);
  const std::size_t stride = recording.blocks() / few_blocks;
  if (automatic && parts == 2 && score[0].shape != Score::kCube) {
    w = start_from_kurtosis(w);
  } else if (automatic && stride >= 3) {
    const Standing rough = fixed_points(at(w, stride), stride, 0.5);
    w = nearest_rotation(fixed_point_of(rough.means, rough.w));
  }
  Standing now = at(w);
  if (automatic) now = fixed_points(std::move(now), 1, tol);
  now = picard(std::move(now), tol);
  for (int escape = 0; escape < 4 && now.steepest < tol && leave_saddles(now); ++escape)
    now = picard(std::move(now), tol);
  converged = now.steepest < tol;
  return now;
}

/// The complex scores are steep at zero. A source that fades there can look super-Gaussian while
/// mixtures of such sources look slightly sub-Gaussian, and hold the search. Kurtosis has no such
/// false optimum.
Matrix Search::start_from_kurtosis(const Matrix& w) {
  Search kurtosis{recording, {{Score::kCube}}, parts, options};
  const Standing rough = kurtosis.fixed_points(kurtosis.at(w), 1, 3e-3);
  iterations = kurtosis.iterations;
  return rough.w;
}

/// Goes on for as long as the steps are large, or shrink quickly.
Standing Search::fixed_points(Standing now, std::size_t stride, double tol) {
  constexpr int kMostSteps = 30;
  double last_move = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    const double move =
        (now.gradient.array() / pair_curvature(now.excess).max(1e-3)).abs().maxCoeff();
    const bool slow = step > 3 && move < 0.05 && move > 0.6 * last_move;
    if ((stride == 1 ? now.steepest : move) < tol || slow || !spend()) break;
    const Matrix next = nearest_rotation(fixed_point_of(now.means, now.w));
    if (!outer(next, next).isIdentity(1e-8)) break;
    // When steps shrink this fast, the pass that would only confirm the next one is not needed.
    const double expected =
        step > 0 && move < 0.1 * last_move ? 1.5 * now.steepest * move / last_move : HUGE_VAL;
    if (stride == 1 && expected < tol && tol >= 1e-6) {
      now.w = next;
      now.steepest = expected;
      break;
    }
    last_move = move;
    now = at(next, stride);
  }
  return now;
}

Standing Search::picard(Standing now, double tol) {
  constexpr double kLongestTurn = 0.5;
  QuasiNewton curvature;
  while (now.steepest >= tol && spend()) {
    Matrix step = curvature.direction(now.gradient, pair_curvature(now.excess).max(0.01));
    step *= std::min(1.0, kLongestTurn / step.cwiseAbs().maxCoeff());
    for (int trial = 0;; ++trial) {
      Standing next = at(turned(now.w, step));
      // The trapezoid rule gives the fall in the contrast, long after rounding has hidden it.
      const double before = dot(now.gradient, step);
      const double after = dot(gradient_under(now.excess, next.relative), step);
      if (after > -0.9 * before && trial < 4) {
        step *= std::clamp(before / (before - after), 0.1, 0.5);
        continue;
      }
      curvature.remember(step, next.gradient - now.gradient);
      if (trial == 4 || next.excess.cwiseSign() != now.excess.cwiseSign()) curvature.forget();
      now = std::move(next);
      break;
    }
  }
  return now;
}

Matrix Search::true_curvature(const Standing& now, std::size_t stride) const {
  const auto width = static_cast<Index>(parts);
  const Matrix products =
      recording.expect(now.w, score, {.stride = stride, .curvature = true}).product;
  const Matrix own =
      now.excess.cwiseSign().asDiagonal() * (products.colwise() - now.relative.diagonal());
  Matrix sum = (own + own.transpose()) / 2;
  for (Index i = 0; i < sum.rows(); i += width) sum.block(i, i, width, width).setConstant(1e9);
  return sum;
}

/// Two sources mixed half and half have no gradient either, but the true curvature in their plane
/// is negative. Turns such pairs by 45 degrees, and returns whether there were any.
bool Search::leave_saddles(Standing& now) const {
  if (options.score || !recording.is_circular()) return false;
  const auto width = static_cast<Index>(parts);
  const std::size_t stride = std::max<std::size_t>(recording.blocks() / 8, 1);
  Matrix curvature = true_curvature(now, stride);
  if (stride > 1 && (curvature.array() < 0.25 * pair_curvature(now.excess)).any())
    curvature = true_curvature(now, 1);
  Matrix w = now.w;
  bool found = false;
  for (Index i = 0, j = 0; curvature.minCoeff(&i, &j) < 0; found = true) {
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
  if (found) now = at(w);
  return found;
}

Standing Search::parallel(Matrix w) {
  while (!converged && spend()) {
    const Matrix next = nearest_rotation(fixed_point_of(recording.expect(w, score), w));
    converged = 1 - next.cwiseProduct(w).rowwise().sum().cwiseAbs().minCoeff() <
                options.tol.value_or(1e-10);
    w = next;
  }
  return at(w);
}

Standing Search::deflation(Matrix w) {
  const auto width = static_cast<Index>(parts);
  int most = 0;
  converged = true;
  for (Index row = 0; row < w.rows(); row += width) {
    Matrix unit = w.middleRows(row, width) / w.row(row).norm();
    bool settled = false;
    for (iterations = 0; !settled && spend();) {
      Matrix next = fixed_point_of(recording.expect(unit, score), unit);
      next -= (next * w.topRows(row).transpose()) * w.topRows(row);
      next /= next.row(0).norm();
      settled = 1 - (next * unit.row(0).transpose()).norm() < options.tol.value_or(1e-10);
      unit = next;
    }
    w.middleRows(row, width) = unit;
    converged = converged && settled;
    most = std::max(most, iterations);
  }
  iterations = most;
  return at(w);
}

}  // namespace unmix::separation
