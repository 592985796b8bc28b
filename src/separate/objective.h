// The contrast as a function of the rotation W, on all the whitened data or on a part.
#pragma once

#include "core/refuse.h"
#include "separate/recording.h"

namespace unmix::separation {

/// (WW')^(-1/2) W.
inline Matrix nearest_rotation(Matrix w) {
  // Squaring an ill-conditioned W loses digits, which another round restores.
  for (bool exact = false; !exact;) {
    const Eigenpairs<double> pairs(outer(w, w));
    const double largest = pairs.values.maxCoeff();
    const Vector scales = pairs.values.cwiseMax(1e-15 * largest).cwiseSqrt().cwiseInverse();
    w = product(outer<double>(pairs.vectors * scales.asDiagonal(), pairs.vectors), w);
    exact = pairs.values[0] > 1e-6 * largest || !(pairs.values[0] > 0);
  }
  return w;
}

/// The skew-symmetric part of E[g(u) u'], once each source's row has the sign of its `excess`.
inline Matrix gradient_under(const Vector& excess, const Matrix& relative) {
  const Matrix signed_relative = excess.cwiseSign().asDiagonal() * relative;
  return (signed_relative - signed_relative.transpose()) / 2;
}

/// What one pass says of a W.
struct Iterate {
  Iterate(Matrix unmixing, Expectations measured)
      : w(std::move(unmixing)),
        means(std::move(measured)),
        relative(outer(means.product, w)),
        excess(means.slope - relative.diagonal()),
        gradient(gradient_under(excess, relative)),
        steepest(gradient.cwiseAbs().maxCoeff()) {
    if (!relative.allFinite() || !excess.allFinite())
      refuse("the score is not finite on these data; with whiten off, they must be white");
  }

  /// The curvature along each plane if the sources were independent.
  Eigen::ArrayXXd independent_curvature() const {
    const Eigen::ArrayXXd own = excess.cwiseAbs().replicate(1, excess.size());
    return (own + own.transpose()) / 2;
  }

  /// How far the sources are from Gaussian, in all.
  double contrast() const { return excess.cwiseAbs().sum(); }

  /// The largest angle of a Newton step with that curvature.
  double newton_angle() const {
    return (gradient.array() / independent_curvature().max(1e-3)).abs().maxCoeff();
  }

  Matrix w;
  Expectations means;
  Matrix relative;  ///< E[g(u) u']
  Vector excess;    ///< E[g'(u) - u g(u)], positive for a super-Gaussian source
  Matrix gradient;  ///< Of the contrast, signed for each source, along each plane of rotation
  double steepest;
  mutable std::optional<bool> in_basin;  ///< Kept by `Objective::is_in_basin`
};

class Objective {
 public:
  /// On all the samples.
  Objective(const Recording& recording, const Score& score)
      : recording_(recording), score_{score} {}

  /// On the samples of `pass`, which have this covariance. They are whitened anew, since otherwise
  /// the chance error of that covariance would swamp the gradient.
  Objective(const Recording& recording, const Score& score, const Pass& pass,
            const Matrix& covariance)
      : recording_(recording), score_{score}, pass_(pass) {
    constexpr double kLoading = 1e-4;  // A part may lack a source altogether
    whitener_ = inverse_factor<double>(
        covariance + kLoading * Matrix::Identity(covariance.rows(), covariance.cols()));
  }

  std::size_t parts() const { return recording_.table().parts(); }

  /// For any number of rows.
  Expectations expect(const Matrix& w) const {
    Expectations means = recording_.expect(on_data(w), score_, pass_);
    if (whitener_) means.product = outer(means.product, *whitener_);
    return means;
  }

  /// Rounding gives a complex W a part that no complex matrix has, which the steps would amplify.
  Iterate at(Matrix w) const {
    w = in_field(std::move(w), parts());
    Expectations means = expect(w);
    return {std::move(w), std::move(means)};
  }

  /// The curvature along each plane, without assuming that the sources are independent. Within a
  /// source there is no plane, and it is endless.
  Eigen::ArrayXXd curvature(const Iterate& now, std::optional<Pass> samples = {}) const {
    Pass pass = samples.value_or(pass_);
    pass.product = Pass::kSlopeByPower;
    const Matrix products = recording_.expect(on_data(now.w), score_, pass).product;
    const Matrix own =
        now.excess.cwiseSign().asDiagonal() * (products.colwise() - now.relative.diagonal());
    Eigen::ArrayXXd between = (own + own.transpose()) / 2;
    const auto width = static_cast<Index>(parts());
    for (Index i = 0; i < between.rows(); i += width) between.block(i, i, width, width) = 1e9;
    return between;
  }

  /// Whether a glance shows every plane curving up, as it does near independent sources. Without
  /// the means to tell, it is taken to.
  bool is_in_basin(const Iterate& now) const {
    if (score_[0].shape == Score::kCallers || !recording_.is_circular()) return true;
    if (!now.in_basin) {
      const Pass glance{recording_.table().samples() < 4096 ? pass_.stretch_step : 4, 1};
      now.in_basin = (curvature(now, glance) > 0.25 * now.independent_curvature()).all();
    }
    return *now.in_basin;
  }

  /// The W that gives the same outputs from the recording's z.
  Matrix on_data(const Matrix& w) const { return whitener_ ? product(w, *whitener_) : w; }

 private:
  const Recording& recording_;
  std::vector<Score> score_;
  Pass pass_;
  std::optional<Matrix> whitener_;
};

/// Counts iterations against their limit.
struct Budget {
  bool spend() {
    heartbeat();
    if (used >= most) return false;
    ++used;
    return true;
  }

  int most;
  int used = 0;
};

}  // namespace unmix::separation
