// The Gaussian posterior of a regression in which each kept coefficient has a Gaussian site of its
// own and the rest are 0. It is solved in the smaller dimension, and gives every column's cavity:
// what the data and the other sites say of its coefficient.
#pragma once

#include <numeric>

#include "steps/dual_posterior.h"
#include "variational/design.h"

namespace unmix::variational {

template <class E>
struct Sites {
  std::vector<Index> kept;  ///< Ascending
  Vector precisions;        ///< Of each that is kept
  VectorOf<E> shifts;       ///< Its precision times its mean
};

/// Every column, with the same variance.
template <class E>
Sites<E> ridge_sites(Index columns, double variance) {
  Sites<E> sites{std::vector<Index>(columns), Vector::Constant(columns, 1 / variance),
                 VectorOf<E>::Zero(columns)};
  std::iota(sites.kept.begin(), sites.kept.end(), 0);
  return sites;
}

template <class E>
class SitePosterior {
 public:
  explicit SitePosterior(const Design<E>& design)
      : energies(design.x.colwise().squaredNorm()),
        design_(&design),
        y_(design.y),
        overlaps_(design.x.cols(), 0),
        slots_(design.x.cols(), -1) {}

  bool is_wide(const Sites<E>& sites) const {
    return static_cast<double>(sites.kept.size()) >
           std::min(design_->samples, static_cast<double>(y_.rows()));
  }

  double prior_variance() const { return sites_.precisions.cwiseInverse().sum(); }

  void solve(Sites<E> sites, double noise) {
    sites_ = std::move(sites);
    noise_ = noise;
    mean.setZero(energies.size());
    is_wide(sites_) ? solve_for_rows() : solve_for_columns();
    const Eigen::ArrayXd odds = sparsity(sites_.kept) / (noise_ * sites_.precisions.array());
    gains.setZero(energies.size());
    gains(sites_.kept) = odds / (1 + odds);
    determined = gains.sum();
    log_determinant -= (1 + odds).log().sum();
  }

  /// As it would be were the noise and the sites' variances larger in proportion.
  Coefficients<E> coefficients(double noise) const {
    const double growth = noise / noise_;
    Coefficients<E> found{sites_.kept, mean(sites_.kept),          {},
                          {},          sites_.precisions / growth, noise};
    if (is_wide(sites_)) {
      found.reduction = (std::sqrt(growth) * sites_.precisions.cwiseInverse()).asDiagonal() *
                        dual_.whitened(Eigen::all, sites_.kept).adjoint();
    } else {
      found.covariance = noise * inner(factor_, factor_);
    }
    return found;
  }

  Eigen::ArrayXd energies;  ///< Of the columns
  VectorOf<E> mean;
  VectorOf<E> cavity_mean;
  Eigen::ArrayXd sparsity;     ///< Tipping and Faul's s: the noise over each cavity's variance
  Eigen::ArrayXd gains;        ///< Each posterior variance over its cavity's
  MatrixOf<E> error;           ///< y - X mean
  double determined = 0;       ///< The degrees of freedom of the fit
  double log_determinant = 0;  ///< Of the covariance of y over the noise, less each site's own part

 private:
  void solve_for_columns() {
    const std::vector<Index>& kept = sites_.kept;
    const MatrixOf<E> overlaps = overlaps_with(kept);
    // A site must be firm enough to outweigh the rounding where columns repeat.
    const Eigen::ArrayXd ridge = (noise_ * sites_.precisions.array()).max(1e-13 * energies(kept));
    sites_.precisions = ridge / noise_;
    MatrixOf<E> precision = overlaps(kept, Eigen::all);
    precision.diagonal().array() += ridge;
    std::optional<MatrixOf<E>> factor = inverse_factor(std::move(precision));
    if (!factor) throw std::runtime_error("a regression's posterior is not finite");
    factor_ = std::move(*factor);

    // The second round takes up what rounding left of the residual.
    const MatrixOf<E> columns = design_->x(Eigen::all, kept);
    MatrixOf<E> values = VectorOf<E>::Zero(std::ssize(kept));
    error = y_;
    for (int round = 0; round < 2; ++round) {
      values +=
          inner<E>(factor_, product<E>(factor_, inner(columns, error) + noise_ * sites_.shifts -
                                                    ridge.matrix().asDiagonal() * values));
      error = y_ - product(columns, values);
    }
    mean(kept) = values;

    const Eigen::ArrayXd variances = factor_.colwise().squaredNorm();
    sparsity = energies;
    if (std::ssize(kept) < energies.size() && !kept.empty()) {
      MatrixOf<E> spanned = overlaps.adjoint();
      lapack::trmm(static_cast<int>(spanned.rows()), static_cast<int>(spanned.cols()),
                   factor_.data(), spanned.data());
      sparsity -= spanned.colwise().squaredNorm().transpose().array();
    }
    sparsity(kept) = 1 / variances - ridge;
    sparsity = sparsity.max(1e-13 * energies);
    cavity_mean = mean.array() + inner(design_->x, error).array() / sparsity;
    log_determinant = -(factor_.diagonal().array().abs2() * ridge).log().sum();
  }

  void solve_for_rows() {
    const std::vector<Index>& kept = sites_.kept;
    Vector variances = Vector::Zero(energies.size());
    variances(kept) = sites_.precisions.cwiseInverse();
    mean(kept) = sites_.shifts.cwiseProduct(variances(kept));
    // With less noise than this, the cavities would be lost in rounding.
    noise_ = std::max(noise_, 1e-11 * variances.sum());
    if (!dual_.solve(design_->x, y_, mean, variances, noise_))
      throw std::runtime_error("a regression's posterior is not finite");
    cavity_mean = dual_.r1;
    sparsity = noise_ / dual_.v1.array();
    mean += variances.cwiseQuotient(variances + dual_.v1).cwiseProduct(cavity_mean - mean);
    error = y_ - product<E>(design_->x, mean);
    log_determinant = -(dual_.whitener.diagonal().array().abs2() * noise_).log().sum();
  }

  /// X' times the columns, of which it computes only those that it has not met.
  MatrixOf<E> overlaps_with(const std::vector<Index>& columns) {
    std::vector<Index> unmet, slots;
    for (const Index column : columns) {
      if (slots_[column] < 0) {
        slots_[column] = overlaps_.cols() + std::ssize(unmet);
        unmet.push_back(column);
      }
      slots.push_back(slots_[column]);
    }
    overlaps_.conservativeResize(Eigen::NoChange, overlaps_.cols() + std::ssize(unmet));
    overlaps_.rightCols(std::ssize(unmet)) = inner<E>(design_->x, design_->x(Eigen::all, unmet));
    return overlaps_(Eigen::all, slots);
  }

  const Design<E>* design_;
  MatrixOf<E> y_;
  MatrixOf<E> overlaps_;
  std::vector<Index> slots_;  ///< Where each column's overlaps are, or -1
  Sites<E> sites_;
  double noise_ = 0;
  MatrixOf<E> factor_;  ///< F, with F'F the covariance over the noise
  DualPosterior<E> dual_;
};

}  // namespace unmix::variational
