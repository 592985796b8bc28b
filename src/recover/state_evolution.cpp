// In a large random problem the pseudo-data are x plus Gaussian noise, so the iteration reduces to
// a recursion on variances. Its expectations are taken by running the solvers' own scalar steps.
#include <numbers>

#include "core/dense.h"
#include "core/refuse.h"
#include "model/likelihood/likelihood.h"
#include "model/prior/prior_model.h"
#include "steps/extrinsic.h"
#include "steps/linear_mmse.h"
#include "unmix/recover.h"

namespace unmix {
namespace {

constexpr std::size_t kSamples = std::size_t{1} << 17U;

class Expectations {
 public:
  explicit Expectations(const Ensemble& ensemble)
      : ensemble_(ensemble),
        prior_(make_prior<double>(
            ensemble.prior, ensemble.is_complex ? Layout{kSamples / 2, 2} : Layout{kSamples, 1})),
        likelihood_(make_likelihood<double>(ensemble.quantiser)) {
    RandomStream random(0);
    prior_->draw(random, x_);
    for (Padded<double>* normals : {&first_normal_, &second_normal_})
      random.fill_normal(normals->data(), kSamples);
    variance = error(1e12);
    power = variance + view(mean_).square().mean();
    noise = power / ensemble.rate * std::pow(10, -ensemble.snr_db / 10);
  }

  /// The posterior variance of x, given pseudo-data of variance `v1`.
  double error(double v1) {
    view(r_) = view(x_) + std::sqrt(v1) * view(first_normal_);
    return prior_->denoise_one({{r_, v1}, {mean_, work_}});
  }

  /// The variance of the pseudo-measurement, when z = Ax is predicted with variance `predicted`.
  double measurement_noise(double predicted) {
    if (likelihood_->is_additive()) return noise;
    view(r_) = std::sqrt(std::max(power / ensemble_.rate - predicted, 0.0)) * view(first_normal_);
    view(work_) = (view(r_) + std::sqrt(predicted + noise) * view(second_normal_)) * prior_->unit;
    Padded<double> observed;
    likelihood_->observe({work_.data(), kSamples}, 1 / prior_->unit, observed);
    return 1 / likelihood_->score(observed, r_, predicted + noise, kSamples, work_).curvature -
           predicted;
  }

  double variance;
  double power;
  double noise;

 private:
  static Eigen::Map<Eigen::ArrayXd> view(Padded<double>& values) {
    return {values.data(), kSamples};
  }

  const Ensemble& ensemble_;
  PriorPointer<double> prior_;
  LikelihoodPointer<double> likelihood_;
  Padded<double> x_{kSamples}, first_normal_{kSamples}, second_normal_{kSamples}, r_{kSamples},
      mean_{kSamples}, work_{kSamples};
};

/// The non-zero eigenvalues of A'A, with counts as shares of N, for columns of unit mean energy.
Spectrum spectrum_of(const Ensemble& ensemble) {
  Spectrum spectrum;
  const double rank = std::min(ensemble.rate, 1.0);
  double energy = 0;
  for (const double value : ensemble.singular_values) {
    spectrum.values.push_back(value * value);
    spectrum.counts.push_back(rank / static_cast<double>(ensemble.singular_values.size()));
    energy += value * value * spectrum.counts.back();
  }
  if (!spectrum.values.empty() && !(energy > 0 && std::isfinite(energy)))
    refuse("singular_values must be finite, and not all 0");
  for (double& value : spectrum.values) value /= energy;

  // Otherwise Gauss-Chebyshev nodes of the Marchenko-Pastur law.
  constexpr int kNodes = 2000;
  for (int node = 0; ensemble.singular_values.empty() && node < kNodes; ++node) {
    const double angle = std::numbers::pi * (node + 0.5) / kNodes;
    spectrum.values.push_back(1 + 1 / ensemble.rate +
                              2 * std::cos(angle) / std::sqrt(ensemble.rate));
    spectrum.counts.push_back(2 * std::pow(std::sin(angle), 2) / (kNodes * spectrum.values.back()));
  }
  return spectrum;
}

}  // namespace

std::vector<double> state_evolution(const Ensemble& ensemble, RecoverMethod method,
                                    int iterations) {
  if (method != RecoverMethod::kAmp && method != RecoverMethod::kVamp)
    refuse("state evolution is for the methods 'amp' and 'vamp'");
  if (!(ensemble.rate > 0 && std::isfinite(ensemble.rate)))
    refuse("the rate M / N is ", ensemble.rate, "; it must be positive");
  if (!(std::abs(ensemble.snr_db) <= 200))
    refuse("snr_db is ", ensemble.snr_db, "; it must be from -200 to 200");
  if (method == RecoverMethod::kAmp && !ensemble.singular_values.empty())
    refuse("singular_values apply only to the method 'vamp'");
  Expectations expected(ensemble);
  const Spectrum spectrum = spectrum_of(ensemble);
  std::vector<double> errors;
  double v2 = expected.variance;
  double noise = 0;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (iteration > 1 && std::abs(errors.back() / errors.end()[-2] - 1) < 1e-6) break;
    double predicted = v2 / ensemble.rate;
    if (method == RecoverMethod::kVamp && iteration > 0) {
      const double explained =
          std::min(v2 * weigh_spectrum(spectrum, v2, noise).gain / ensemble.rate, 1 - 1e-9);
      predicted = noise * explained / (1 - explained);
    }
    noise = expected.measurement_noise(predicted);
    const double v1 = method == RecoverMethod::kAmp
                          ? noise + predicted
                          : weigh_spectrum(spectrum, v2, noise).error_variance(1);
    const double error = expected.error(v1);
    v2 = method == RecoverMethod::kAmp ? error : Extrinsic(error, v1).variance;
    errors.push_back(error / expected.power);
  }
  if (!errors.empty()) errors.resize(iterations, errors.back());
  return errors;
}

}  // namespace unmix
