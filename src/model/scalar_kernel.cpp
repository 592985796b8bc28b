// The scalar step of each prior and likelihood, over a whole vector.
#include "core/scratch.h"
#include "model/alphabet_posterior.h"
#include "model/mixture_posterior.h"
#include "model/soft_threshold.h"

UNMIX_KERNEL_BEGIN

template <class T>
class ScalarStep {
  using V = Lane<T>;
  using W = Wide<T>;

 public:
  ScalarStep(const Noisy<T>& noisy, const Estimate<T>& estimate)
      : noisy_(noisy), estimate_(estimate) {}

  double run(const PriorModel<T>& model, const Components& components, MixtureSums* sums) {
    if (model.modulation) {
      alphabet(model.modulation->plane);
    } else if (std::holds_alternative<Laplace>(model.prior)) {
      laplace(components.bounds);
    } else if (const auto* soft = std::get_if<SoftThreshold>(&model.prior)) {
      soft_threshold(soft->alpha);
    } else if (components.is_bernoulli_gaussian() && noisy_.variances == nullptr) {
      bernoulli_gaussian(components.list[1], sums);
    } else {
      mixture(MixturePosterior<T>(model, components), sums);
    }
    return total(variance_sum_) / static_cast<double>(noisy_.size);
  }

 private:
  template <class U>
  HWY_INLINE U noise(const Stretch<T, U>& at) const {
    return noisy_.variances != nullptr ? at(noisy_.variances) : U(noisy_.variance);
  }

  template <class U>
  HWY_INLINE void put(const Stretch<T, U>& at, const U& mean, U variance) {
    if (noisy_.parts == 2) variance = sum_of_parts(variance, 2) * 0.5;
    at.put(estimate_.mean, mean);
    at.put(estimate_.variance, variance);
    variance = at.only(variance);
    UNMIX_FOR(i, 0, kElements<U> / V::kWidth) variance_sum_ += part_of(variance, i);
  }

  /// The two-component case of `mixture` in closed form, with one exponential.
  void bernoulli_gaussian(const Component& slab, MixtureSums* sums) {
    const std::size_t parts = noisy_.parts;
    const double gain = slab.variance / (slab.variance + noisy_.variance);
    const V slab_variance = gain * noisy_.variance;
    const V steepness = gain / (2 * noisy_.variance);
    const V log_odds = std::clamp(
        std::log((1 - slab.weight) / slab.weight) +
            0.5 * static_cast<double>(parts) * std::log1p(slab.variance / noisy_.variance),
        -1e4, 1e4);
    W count = 0;
    W energy = 0;
    for (const auto at : sweep<T>(noisy_.size)) {
      const W r = at(noisy_.r);
      const W odds = exp(
          min(mul_sub(sum_of_parts(r * r, parts), steepness, log_odds), -kLowestExponent<V> / 2));
      const W share = 1 / (1 + odds);
      const W slab_mean = r * gain;
      const W mean = share * slab_mean;
      put(at, mean, mul_add(mean * odds, mean, share * slab_variance));
      count += at.only(share);
      energy += at.only(mean * slab_mean);
    }
    if (sums == nullptr) return;
    const double active = total(count);
    (*sums)[0] = {std::max(static_cast<double>(noisy_.size) - active, 0.0), 0, 0};
    (*sums)[1] = {active, 0, total(energy) + active * gain * noisy_.variance};
  }

  void mixture(MixturePosterior<T> posterior, MixtureSums* sums) {
    MomentSums<T> moments(posterior);
    for (const auto at : sweep<T, V>(noisy_.size)) {
      const Moments<V> result = posterior.weigh(at, at(noisy_.r), noise(at),
                                                at.offset > 0 && noisy_.variances == nullptr);
      put(at, result.mean, result.variance);
      if (sums != nullptr) moments.add(at);
    }
    if (sums != nullptr) moments.write(*sums);
  }

  /// On either side of 0 the posterior is a shifted Gaussian, cut off. The scale is 1.
  void laplace(const Bounds& bounds) {
    for (const auto at : sweep<T, V>(noisy_.size)) {
      const V r = at(noisy_.r);
      const V variance = noise(at);
      const auto above = truncate<V>(r - variance, variance, std::max(bounds.lower, 0.0),
                                     std::max(bounds.upper, 0.0));
      const auto below = truncate<V>(r + variance, variance, std::min(bounds.lower, 0.0),
                                     std::min(bounds.upper, 0.0));
      const V log_odds = below.log_mass - above.log_mass + below.mode + above.mode +
                         (norm(above.mode - r) - norm(below.mode - r)) / (2 * variance);
      const V share = bounds.lower >= 0 ? V(1) : bounds.upper <= 0 ? V(0) : 1 / (1 + exp(log_odds));
      const V gap = above.mean - below.mean;
      put(at, mul_add(share, gap, below.mean),
          mul_add(share, above.variance, (1 - share) * mul_add(share * gap, gap, below.variance)));
    }
  }

  void soft_threshold(double alpha) {
    for (const auto at : sweep<T, V>(noisy_.size)) {
      const V variance = noise(at);
      const Shrunk<V> shrunk(at(noisy_.r), sqrt(variance * noisy_.parts) * alpha, noisy_.parts);
      put(at, shrunk.value, shrunk.slope * variance);
    }
  }

  void alphabet(const Alphabet<T>& values) {
    Scratch scratch;
    AlphabetPosterior<Complex<V>> posterior(values, nullptr, scratch.take<V>(values.points.size()));
    const Mask<T> imaginary = imaginary_lanes<T>();
    for (const auto at : sweep<T, V>(noisy_.size)) {
      const V precision = 0.5 / noise(at);
      const V own = at(noisy_.r) * precision;
      if (noisy_.parts == 1) {
        const auto result = posterior.moments_given({own, precision});
        put(at, result.mean.re, result.variance);
      } else {
        const V other = swap_parts(own);
        const auto result = posterior.moments_given(
            {{select(imaginary, other, own), select(imaginary, own, other)}, precision});
        put(at, select(imaginary, result.mean.im, result.mean.re), result.variance * 0.5);
      }
    }
  }

  const Noisy<T> noisy_;
  const Estimate<T> estimate_;
  V variance_sum_ = 0;
};

template <class T>
double scalar_step(const PriorModel<T>& model, const Components& components, const Noisy<T>& noisy,
                   const Estimate<T>& estimate, MixtureSums* sums) {
  return ScalarStep<T>(noisy, estimate).run(model, components, sums);
}

template <class T>
Scores cell_scores(const Noisy<T>& predicted, const T* lower, const T* upper, T* score) {
  using V = Lane<T>;
  const V precision = 1 / predicted.variance;
  V narrowing = 0;
  V energy = 0;
  for (const auto at : sweep<T, V>(predicted.size)) {
    const V p = at(predicted.r);
    const auto inside = truncate<V>(p, predicted.variance, at(lower), at(upper));
    const V slope = (inside.mean - p) * precision;
    at.put(score, slope);
    narrowing += at.only(mul_sub(inside.variance, precision, 1));
    energy += at.only(slope * slope);
  }
  const auto size = static_cast<double>(predicted.size);
  return {std::max(total(narrowing) / size, 1e-6) / predicted.variance, total(energy) / size};
}

UNMIX_KERNEL_END

namespace unmix {

template <class T, Isa kIsa>
double ScalarKernels<T, kIsa>::denoise(const PriorModel<T>& model, const Components& components,
                                       const Noisy<T>& noisy, const Estimate<T>& estimate,
                                       MixtureSums* sums) {
  return HWY_NAMESPACE::scalar_step(model, components, noisy, estimate, sums);
}

template <class T, Isa kIsa>
double ScalarKernels<T, kIsa>::expect(const PriorModel<T>& model, const Components& components,
                                      const Noisy<T>& noisy, MixtureSums* sums,
                                      std::span<T* const> element_sums) {
  return HWY_NAMESPACE::expect_mixture<T>({model, components}, noisy, sums, element_sums);
}

template <class T, Isa kIsa>
double ScalarKernels<T, kIsa>::pull_back(const PriorModel<T>& model, const Noisy<T>& noisy,
                                         double variance_adjoint, T* adjoint) {
  return HWY_NAMESPACE::pull_back_mixture<T>({model, model.shared}, noisy, variance_adjoint,
                                             adjoint);
}

template <class T, Isa kIsa>
Scores ScalarKernels<T, kIsa>::score_cells(const Noisy<T>& predicted, const T* lower,
                                           const T* upper, T* score) {
  return HWY_NAMESPACE::cell_scores(predicted, lower, upper, score);
}

template struct ScalarKernels<float, HWY_NAMESPACE::kIsa>;
template struct ScalarKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
