// The prior of the non-zeros that the sampler uses. One's variance over the noise is t, drawn from
// an inverse exponential law of scale tau. That makes x Student's t with two degrees of freedom, so
// a few entries may be far larger than the rest. With k members, and X the energy of one's values
// over the noise of a part, the scales are drawn in turn:
//
//   t = (tau + X / 2) / Gamma(1 + reals / 2)             (1)
//   tau = Gamma(k) / sum(1 / t)                          (2)
#pragma once

#include "simd/random.h"
#include "steps/support_posterior.h"

namespace unmix::recovery {

template <class E>
class SlabPrior {
 public:
  SlabPrior(SupportPosterior<E>& posterior, RandomStream& random)
      : reals(Dictionary<E>::kParts * posterior.snapshots()),
        posterior_(posterior),
        random_(random),
        energies_(posterior.dictionary().energies),
        multipliers_(energies_.size()) {
    choose_units();
    draw_tau();
  }

  /// A t for a new member.
  double draw() { return tau_ / gamma(1); }

  /// Draws each member's t, and then tau. The posterior is computed afresh.
  void redraw(double noise) {
    for (Index i = 0; i < posterior_.size(); ++i) {
      const Index column = posterior_.column_of(i);
      const double energy = Dictionary<E>::kParts * posterior_.mean.row(i).squaredNorm() / noise +
                            reals * posterior_.variance_of(i);
      const double t =
          (tau_ + energy / (2 * multipliers_.data()[column])) / gamma(1 + reals / 2);  // Eq. 1
      posterior_.members[i].ratio = ratio_of(column, t);
    }
    posterior_.refresh();
    draw_tau();
  }

  double scale_of(Index member) const {
    return posterior_.members[member].ratio / multipliers_.data()[posterior_.column_of(member)];
  }

  /// A larger ratio would be lost in rounding beside the column's energy.
  double ratio_of(Index column, double t) const {
    return std::min(t * multipliers_.data()[column], 1e24 / energies_[column]);
  }

  /// A column's prior variance over the noise is t times its entry here.
  const double* multipliers() const { return multipliers_; }

  const double reals;  ///< In an element, over its snapshots

 private:
  /// Eq. 2.
  void draw_tau() {
    double sum = 0;
    for (Index i = 0; i < posterior_.size(); ++i) sum += 1 / scale_of(i);
    // Entries too small for the data to tell from 0 are part of the noise.
    const double least = 4 / (std::sqrt(reals) * typical_energy_);
    tau_ = posterior_.size() == 0
               ? least / random_.uniform()
               : std::max(gamma(static_cast<double>(posterior_.size())) / sum, least);
  }

  /// The prior is on x itself, unless the members' variances are decisively likelier with it on x
  /// times the column norms, as when the columns are in different units.
  void choose_units() {
    const auto count = static_cast<double>(posterior_.size());
    double plain = 0, scaled = 0, log_odds = 0;
    for (Index i = 0; i < posterior_.size(); ++i) {
      const double energy = energies_[posterior_.column_of(i)];
      plain += 1 / posterior_.members[i].ratio;
      scaled += 1 / (posterior_.members[i].ratio * energy);
      log_odds -= std::log(energy);
    }
    const bool is_scaled =
        count > 0 && log_odds + count * std::log(plain / scaled) > std::log(energies_.size());
    auto multipliers = Eigen::ArrayXd::Map(multipliers_, energies_.size());
    multipliers = 1;
    if (is_scaled) multipliers = (energies_.array() > 0).select(energies_.array().inverse(), 1);
    typical_energy_ = (multipliers * energies_.array()).mean();
  }

  /// By the method of Marsaglia and Tsang, for a shape of 1 or more.
  double gamma(double shape) {
    const double d = shape - 1.0 / 3;
    while (true) {
      const double z = random_.normal();
      const double v = std::pow(1 + z / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(random_.uniform()) < z * z / 2 + d * (1 - v + std::log(v)))
        return d * v;
    }
  }

  SupportPosterior<E>& posterior_;
  RandomStream& random_;
  const Vector& energies_;
  Padded<double> multipliers_;
  double typical_energy_ = 1;
  double tau_ = 1;
};

}  // namespace unmix::recovery
