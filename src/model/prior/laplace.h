// The Laplace prior. The working unit is its scale.
#pragma once

#include "model/prior/elementwise.h"
#include "model/truncation.h"

UNMIX_KERNEL_BEGIN

template <class T>
class LaplacePrior final : public PriorModel<T> {
  using V = Lane<T>;

 public:
  LaplacePrior(const Laplace& laplace, const Layout& layout)
      : PriorModel<T>(layout),
        bounds_{laplace.bounds.lower / laplace.scale, laplace.bounds.upper / laplace.scale} {
    if (!(laplace.scale > 0 && std::isfinite(laplace.scale)))
      refuse("scale is ", laplace.scale, "; it must be positive");
    check(laplace.bounds, layout.parts);
    this->unit = laplace.scale;
  }

  bool is_distribution() const override { return true; }

  /// On either side of 0 the posterior is a shifted Gaussian, cut off.
  void denoise(std::span<Denoising<T>> signals) const override {
    const auto [lower, upper] = bounds_;
    for (Denoising<T>& signal : signals) {
      MomentWriter<T> writer(this->layout);
      for (const auto at : sweep<T, V>(this->layout.size())) {
        const V r = at(signal.noisy.r);
        const V variance = noise_at(at, signal.noisy);
        const auto above =
            truncate<V>(r - variance, variance, std::max(lower, 0.0), std::max(upper, 0.0));
        const auto below =
            truncate<V>(r + variance, variance, std::min(lower, 0.0), std::min(upper, 0.0));
        const V log_odds = below.log_mass - above.log_mass + below.mode + above.mode +
                           (norm(above.mode - r) - norm(below.mode - r)) / (2 * variance);
        const V share = lower >= 0 ? V(1) : upper <= 0 ? V(0) : 1 / (1 + exp(log_odds));
        const V gap = above.mean - below.mean;
        writer.put(at, signal.estimate, mul_add(share, gap, below.mean),
                   mul_add(share, above.variance,
                           (1 - share) * mul_add(share * gap, gap, below.variance)));
      }
      signal.mean_variance = writer.mean_variance();
    }
  }

  void draw(RandomStream& random, T* x) const override {
    for (std::size_t i = 0; i < this->layout.size(); ++i) {
      // A training checkpoint resumes only on the same stream of draws.
      if (i % this->layout.parts == 0) random.bits();
      x[i] = static_cast<T>(draw_within(
          bounds_, [&] { return (random.bits() % 2 * 2.0 - 1) * std::log(random.uniform()); }));
    }
  }

 private:
  Bounds bounds_;
};

UNMIX_KERNEL_END
