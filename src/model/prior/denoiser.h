// The caller's own scalar step as a prior.
#pragma once

#include "model/prior/prior_model.h"

namespace unmix {

template <class T>
class DenoiserPrior final : public PriorModel<T> {
 public:
  DenoiserPrior(Denoiser denoiser, const Layout& layout)
      : PriorModel<T>(layout), denoiser_(std::move(denoiser)) {}

  bool calls_back() const override { return true; }

  void denoise(std::span<Denoising<T>> signals) const override {
    const std::size_t size = this->layout.size();
    const std::size_t parts = this->layout.parts;
    std::vector<double> noisy;
    std::vector<double> noise;
    for (const Denoising<T>& signal : signals) {
      noisy.insert(noisy.end(), signal.noisy.r, signal.noisy.r + size);
      noise.push_back(signal.noisy.variance * static_cast<double>(parts));
    }
    std::vector<double> mean(noisy.size());
    std::vector<double> variance(noisy.size() / parts);
    if (!denoiser_.denoise(noisy, noise, mean, variance))
      probe_variance(noisy, noise, mean, variance);
    for (std::size_t i = 0; i < signals.size(); ++i) {
      const Noisy<T>& given = signals[i].noisy;
      double sum = 0;
      for (std::size_t j = 0; j < size; ++j) {
        const double slope = variance[(i * size + j) / parts] / noise[i];
        signals[i].estimate.mean[j] = static_cast<T>(mean[i * size + j]);
        sum += signals[i].estimate.variance[j] = static_cast<T>(
            slope * (given.variances != nullptr ? given.variances[j] : given.variance));
      }
      signals[i].mean_variance = sum / static_cast<double>(size);
    }
  }

 private:
  /// The variance is the noise times the mean slope, which a random perturbation shows.
  void probe_variance(std::vector<double> noisy, const std::vector<double>& noise,
                      const std::vector<double>& mean, std::vector<double>& variance) const {
    const std::size_t size = this->layout.size();
    std::vector<double> probe(size);
    RandomStream(0).fill_normal(probe.data(), size);
    const auto nudge = [&](std::size_t i, std::size_t j) {
      return std::copysign(0.1 * std::sqrt(noise[i]), probe[j]);
    };
    for (std::size_t i = 0; i < noise.size(); ++i) {
      for (std::size_t j = 0; j < size; ++j) noisy[i * size + j] += nudge(i, j);
    }
    std::vector<double> moved(noisy.size());
    denoiser_.denoise(noisy, noise, moved, variance);
    for (std::size_t i = 0; i < noise.size(); ++i) {
      double slopes = 0;
      for (std::size_t j = 0; j < size; ++j)
        slopes += (moved[i * size + j] - mean[i * size + j]) / nudge(i, j);
      std::fill_n(&variance[i * this->layout.elements], this->layout.elements,
                  noise[i] * std::max(slopes / static_cast<double>(size), 0.0));
    }
  }

  Denoiser denoiser_;
};

}  // namespace unmix
