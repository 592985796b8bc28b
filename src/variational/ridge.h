// Bayesian ridge regression. In the eigenbasis of the smaller Gram matrix an iteration is O(rank).
#pragma once

#include <numeric>

#include "core/parallel.h"
#include "variational/design.h"

namespace unmix::variational {

template <class E>
struct RidgeBasis {
  explicit RidgeBasis(const Design<E>& design) {
    const bool wide = design.x.rows() < design.x.cols();
    const Eigenpairs<E> pairs(lower_gram(design.x, wide ? Side::kPlain : Side::kAdjoint));
    const Index rank = (pairs.values.array() > 1e-13 * pairs.values.maxCoeff()).count();
    values = pairs.values.tail(rank);
    vectors = pairs.vectors.rightCols(rank);
    if (wide) vectors = inner(design.x, vectors) * values.rsqrt().matrix().asDiagonal();
    target = (vectors.adjoint() * (design.x.adjoint() * design.y)).array() * values.rsqrt();
    unexplained =
        (design.y - design.x * (vectors * (target * values.rsqrt()).matrix())).squaredNorm();
  }

  Eigen::ArrayXd values;    ///< The squared singular values
  MatrixOf<E> vectors;      ///< The right singular vectors
  Eigen::ArrayX<E> target;  ///< y on the left ones
  double unexplained;
};

template <class E>
class RidgeModel {
  static constexpr double kHalf = Design<E>::kHalf;

 public:
  RidgeModel(const Design<E>& design, const RidgeBasis<E>& basis, GammaPrior prior, double noise,
             double precision)
      : design_(&design), basis_(&basis), prior_(prior), noise_(noise), precision_(precision) {}

  void initialise(int) {}

  double noise() const { return noise_; }
  double precision() const { return precision_; }

  /// Goes to the best of a grid of penalties. The evidence can have a second peak, as when the
  /// effect lies along a direction in which the columns hardly vary. A fit that is nearer to
  /// interpolating must gain `margin` nats over a smoother one.
  void search_penalties(double margin) {
    if (basis_->values.size() == 0) return;
    const Eigen::ArrayXd energy = basis_->target.abs2();
    RidgeModel best = *this;
    double highest = -HUGE_VAL;
    for (double penalty = 10 * basis_->values.maxCoeff(); penalty > basis_->values.minCoeff() / 1e8;
         penalty /= 8) {
      noise_ = design_->likeliest_noise(
          basis_->unexplained + (energy * penalty / (basis_->values + penalty)).sum(),
          design_->samples);
      precision_ = penalty / noise_;
      const double bound = elbo();
      if (bound < highest + margin) continue;
      highest = bound;
      best = *this;
    }
    *this = best;
  }

  void update_factors() {
    heartbeat();
    kept_ = basis_->values / (basis_->values + precision_ * noise_);
  }

  /// MacKay's update is much the faster; EM's is taken where that would lower the bound.
  void maximise() {
    const Eigen::ArrayXd energy = basis_->target.abs2();
    const double determined = kept_.sum();
    const double size = (kept_.square() * energy / basis_->values).sum();
    const double residual = basis_->unexplained + ((1 - kept_).square() * energy).sum();
    const auto rank = static_cast<double>(kept_.size());
    const RidgeModel before = *this;
    precision_ = likeliest_precision(size, determined);
    noise_ = design_->likeliest_noise(residual, design_->samples - determined);
    if (elbo() >= before.elbo()) return;
    precision_ = likeliest_precision(size + (rank - determined) / before.precision_, rank);
    noise_ = design_->likeliest_noise(residual + before.noise_ * determined, design_->samples);
  }

  double elbo() const {
    const Eigen::ArrayXd variances = basis_->values / precision_ + noise_;
    const double log_determinant =
        variances.log().sum() +
        (design_->samples - static_cast<double>(variances.size())) * std::log(noise_);
    const double distance =
        (basis_->target.abs2() / variances).sum() + basis_->unexplained / noise_;
    return design_->log_evidence(log_determinant, distance, noise_) +
           prior_.shape * std::log(precision_) - prior_.rate * precision_;
  }

  Coefficients<E> posterior() const {
    const Index size = design_->x.cols();
    const Eigen::ArrayXd kept = basis_->values / (basis_->values + precision_ * noise_);
    Coefficients<E> result{
        std::vector<Index>(size),
        basis_->vectors * (basis_->target * (kept * basis_->values.rsqrt())).matrix(),
        {},
        {},
        Vector::Constant(size, precision_),
        noise_};
    std::iota(result.kept.begin(), result.kept.end(), 0);
    const bool full = kept.size() == size;
    if (size > design_->x.rows()) {
      result.reduction = basis_->vectors * (kept / precision_).sqrt().matrix().asDiagonal();
      return result;
    }
    // At full rank, subtracting from the prior would cancel.
    const Vector along =
        full ? Vector(1 / (basis_->values / noise_ + precision_)) : Vector(-kept / precision_);
    result.covariance = outer<E>(basis_->vectors * along.asDiagonal(), basis_->vectors);
    if (!full) result.covariance.diagonal().array() += 1 / precision_;
    return result;
  }

 private:
  double likeliest_precision(double energy, double dimensions) const {
    return std::clamp((kHalf * dimensions + prior_.shape) / (kHalf * energy + prior_.rate + 1e-300),
                      1e-30, 1e30);
  }

  const Design<E>* design_;
  const RidgeBasis<E>* basis_;
  GammaPrior prior_;
  double noise_;
  double precision_;
  Eigen::ArrayXd kept_;  ///< The share of each direction that the data determine
};

}  // namespace unmix::variational
