// Sparse Bayesian learning by adding and deleting columns (Tipping and Faul 2003).
#pragma once

#include "core/parallel.h"
#include "variational/design.h"

namespace unmix::variational {

/// As a function of one column's precision, the evidence depends only on that column's sparsity s
/// and quality q under the others. It gains rho - 1 - ln rho at best, where rho = |q|^2 / s.
template <class E>
class RelevanceModel {
 public:
  /// Of `start` it takes the columns, their precisions and the noise.
  explicit RelevanceModel(const Design<E>& design, Coefficients<E> start = {.noise = 0.1})
      : posterior(std::move(start)),
        design_(&design),
        overlap_(design.x.adjoint() * design.y),
        energy_(design.x.colwise().squaredNorm()) {}

  /// The largest rho of N useless columns is about 2 ln N, or ln N if complex. A first ascent at
  /// half that gets past the weak start, and the true one then prunes what it let in.
  void initialise(int) {
    const double chance = std::log(design_->x.cols()) / Design<E>::kHalf;
    cross_ = inner<E>(design_->x, design_->x(Eigen::all, posterior.kept));
    penalty_ = gain_at(std::max(chance / 2, 1.0));
    refresh();
    for (int iteration = 0; iteration < 500; ++iteration) {
      const double before = elbo();
      update_factors();
      maximise();
      if (elbo() < before + 0.05) break;
    }
    penalty_ = gain_at(std::max(chance, 1.0));
  }

  void update_factors() {
    heartbeat();
    revise_kept();
    refresh();
    add_columns();
    refresh();
  }

  void maximise() {
    const double determined = static_cast<double>(posterior.kept.size()) -
                              posterior.precisions.dot(posterior.covariance.diagonal().real());
    posterior.noise =
        design_->likeliest_noise(residual_ + posterior.noise * determined, design_->samples);
    refresh();
  }

  double elbo() const { return evidence_ - penalty_ * static_cast<double>(posterior.kept.size()); }

  double evidence() const { return evidence_; }

  Coefficients<E> posterior;

 private:
  static double gain_at(double rho) {
    return rho > 1 ? Design<E>::kHalf * (rho - 1 - std::log(rho)) : 0;
  }

  /// The posterior and the evidence, afresh.
  void refresh() {
    auto& [kept, mean, covariance, precisions, noise] = posterior;
    MatrixOf<E> precision = cross_(kept, Eigen::all) / noise;
    precision.diagonal() += precisions;
    factor_ = inverse_factor(std::move(precision)).value();
    covariance = inner(factor_, factor_);
    mean = covariance * overlap_(kept) / noise;
    VectorOf<E> error = design_->y;
    for (Index i = 0; i < mean.size(); ++i) error -= mean[i] * design_->x.col(kept[i]);
    residual_ = error.squaredNorm();
    const double log_determinant = design_->samples * std::log(noise) -
                                   precisions.array().log().sum() -
                                   2 * factor_.diagonal().real().array().log().sum();
    evidence_ = design_->log_evidence(log_determinant,
                                      residual_ / noise + precisions.dot(mean.cwiseAbs2()), noise);
  }

  /// Gives each kept column in turn its best precision, or deletes it.
  void revise_kept() {
    auto& [kept, mean, covariance, precisions, noise] = posterior;
    std::vector<Index> staying;
    std::vector<Index> columns;
    for (Index i = 0; i < mean.size(); ++i) {
      const double variance = std::real(covariance(i, i));
      const double sparsity = 1 / variance - precisions[i];
      const double rho = sparsity > 0 ? std::norm(mean[i] / variance) / sparsity : 0;
      const bool stays = gain_at(rho) > penalty_;
      const double change = stays ? sparsity / (rho - 1) - precisions[i] : 0;
      const double weight = stays ? change / (1 + change * variance) : 1 / variance;
      const VectorOf<E> column = covariance.col(i);
      mean -= weight * mean[i] * column;
      covariance.noalias() -= weight * column * column.adjoint();
      precisions[i] += change;
      if (!stays) continue;
      staying.push_back(i);
      columns.push_back(kept[i]);
    }
    kept = columns;
    precisions = precisions(staying).eval();
    cross_ = cross_(Eigen::all, staying).eval();
  }

  /// Adds the best column again and again, but few enough that the noise level can keep up.
  void add_columns() {
    auto& [kept, mean, covariance, precisions, noise] = posterior;
    const Index most = 3 + std::ssize(kept) / 3;
    // X'C^-1 X = X'X / noise - UU', and each new column adds one to U.
    MatrixOf<E> u = outer(cross_, factor_) / noise;
    Eigen::ArrayXd sparsity = energy_ / noise - u.rowwise().squaredNorm();
    VectorOf<E> quality = (overlap_ - cross_ * mean) / noise;
    for (Index added = 0; added < most; ++added) {
      Eigen::ArrayXd rho =
          (sparsity > 1e-10 * energy_.array() / noise).select(quality.array().abs2() / sparsity, 0);
      rho(kept) = 0;
      Index best = 0;
      if (!(gain_at(rho.maxCoeff(&best)) > penalty_ + 1e-9)) return;
      const double precision = sparsity[best] / (rho[best] - 1);
      const double spread = 1 / std::sqrt(precision + sparsity[best]);
      const VectorOf<E> cross = design_->x.adjoint() * design_->x.col(best);
      const VectorOf<E> column = (cross / noise - u * u.row(best).adjoint()) * spread;
      quality -= column * E(quality[best] * spread);
      sparsity -= column.array().abs2();
      append(u, column);
      append(cross_, cross);
      kept.push_back(best);
      precisions.conservativeResize(precisions.size() + 1);
      precisions.tail(1)[0] = precision;
    }
  }

  static void append(MatrixOf<E>& matrix, const VectorOf<E>& column) {
    matrix.conservativeResize(Eigen::NoChange, matrix.cols() + 1);
    matrix.rightCols(1) = column;
  }

  const Design<E>* design_;
  VectorOf<E> overlap_;  ///< X'y
  Vector energy_;
  MatrixOf<E> cross_;  ///< X' times the kept columns
  MatrixOf<E> factor_;
  double penalty_ = 0;
  double residual_ = 0;
  double evidence_ = 0;
};

}  // namespace unmix::variational
