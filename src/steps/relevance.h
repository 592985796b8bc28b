// Sparse Bayesian learning by adding and deleting columns (Tipping and Faul 2003), for recovery
// and as a start for regression. In terms of one column's sparsity s and quality q under the
// others, with L snapshots and rho = |q|^2 / (L noise s):
//
//   its best ratio of prior variance to noise is (rho - 1) / s             (1)
//   which gains L (rho - 1 - ln rho) nats of evidence, or half if real     (2)
//   the best noise for given ratios is the energy over the samples         (3)
#pragma once

#include "core/parallel.h"
#include "steps/noise_model.h"
#include "steps/support_posterior.h"

namespace unmix {

/// A model for `coordinate_ascent`.
template <class E>
class RelevanceModel {
 public:
  /// Starts from the members of `start`. If `sign` is not 0, real means must have that sign.
  RelevanceModel(SupportPosterior<E> start, const NoiseModel<E>& noise_model, double noise,
                 double sign = 0)
      : posterior(std::move(start)), noise(noise), noise_model_(noise_model), sign_(sign) {}

  /// The largest rho of N useless columns is about 2 ln N, or ln N if complex. A first ascent at
  /// a share of that gets past the weak start, and the true one then prunes what it let in.
  void initialise(int) {
    const double chance = std::log(posterior.dictionary().size()) / NoiseModel<E>::kHalf;
    penalty_ = gain_at(std::max(chance * first_share, 1.0), 1);
    posterior.solve();
    for (int iteration = 0; iteration < 500; ++iteration) {
      const double before = elbo();
      update_factors();
      maximise();
      if (elbo() < before + std::min(0.05 * snapshots(), 1.0)) break;
    }
    penalty_ = gain_at(std::max(chance, 1.0), 1);
  }

  void update_factors() {
    heartbeat();
    revise_members();
    posterior.refresh();
    if (add_columns()) posterior.solve();
  }

  void maximise() {
    noise = noise_model_.likeliest_noise(posterior.energy, noise_model_.samples);
  }  // Eq. 3

  /// Takes out two coupled members and lets the ascent fill their place, which finds the one column
  /// that two neighbours stand in for. Returns whether that raised the bound.
  bool regrow_a_pair() {
    for (Index i = 0; i < posterior.size(); ++i) {
      const auto [partner, squared_correlation] = posterior.partner_of(i);
      if (!(squared_correlation > kLeastCoupling)) continue;
      RelevanceModel trial = *this;
      trial.posterior.revise(std::max(i, partner), 0);
      trial.posterior.revise(std::min(i, partner), 0);
      trial.most_members = posterior.size() - 1;
      for (int iteration = 0; iteration < 10; ++iteration) {
        trial.update_factors();
        trial.maximise();
      }
      if (!(trial.elbo() > elbo())) continue;
      trial.most_members = most_members;
      *this = std::move(trial);
      return true;
    }
    return false;
  }

  double elbo() const { return evidence() - penalty_ * static_cast<double>(posterior.size()); }

  double evidence() const {
    return noise_model_.log_evidence(
        noise_model_.samples * std::log(noise) + snapshots() * posterior.log_determinant,
        posterior.energy / noise, noise);
  }

  SupportPosterior<E> posterior;
  double noise;
  double first_share = 0.5;  ///< Of the rho that chance reaches, what the first ascent asks for
  Index most_members = std::numeric_limits<Index>::max();

 private:
  /// Eq. 2.
  static double gain_at(double rho, double snapshots) {
    return rho > 1 ? NoiseModel<E>::kHalf * snapshots * (rho - 1 - std::log(rho)) : 0;
  }

  double snapshots() const { return posterior.snapshots(); }

  /// Gives each member in turn its best ratio, or deletes it.
  void revise_members() {
    for (Index i = 0; i < posterior.size();) {
      const double precision = 1 / posterior.variance_of(i);
      const double sparsity = precision - 1 / posterior.members[i].ratio;
      const double power = posterior.mean.row(i).squaredNorm() * precision * precision;
      const double rho = sparsity > 0 ? power / (snapshots() * noise * sparsity) : 0;
      const bool stays =
          gain_at(rho, snapshots()) > penalty_ && sign_ * std::real(posterior.mean(i, 0)) >= 0;
      posterior.revise(i, stays ? (rho - 1) / sparsity : 0);  // Eq. 1
      if (stays) ++i;
    }
  }

  /// Adds the best column again and again, but few enough that the noise level can keep up.
  bool add_columns() {
    const Index before = posterior.size();
    const auto view = [&](const double* values) {
      return Eigen::ArrayXd::Map(values, posterior.dictionary().energies.size());
    };
    while (posterior.size() < std::min(before + 3 + before / 3, most_members)) {
      const Candidates& candidates = posterior.candidates;
      const auto sparsity = view(candidates.sparsity);
      const auto allowed =
          sparsity > view(posterior.least_sparsity) && sign_ * view(candidates.qualities) >= 0;
      Index best = 0;
      const double rho = allowed.select(view(candidates.power) / sparsity, 0).maxCoeff(&best) /
                         (snapshots() * noise);
      if (!(gain_at(rho, snapshots()) > penalty_ + 1e-9)) break;
      posterior.add(best, (rho - 1) / sparsity[best]);  // Eq. 1
    }
    return posterior.size() > before;
  }

  NoiseModel<E> noise_model_;
  double sign_;
  double penalty_ = 0;
};

}  // namespace unmix
