// The scalar step under a mixture of Gaussians.
#pragma once

#include "model/message.h"
#include "model/prior_model.h"
#include "model/truncation.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class T>
HWY_INLINE Mask<T> imaginary_lanes() {
  return {hn::MaskFromVec(hn::OddEven(
      hn::VecFromMask(typename Lane<T>::Tag{}, equal(Lane<T>(0), 0).raw), Lane<T>(0).raw))};
}

/// The posterior is again a mixture. This holds it for one stretch of elements at a time.
template <class T>
class MixturePosterior {
  using V = Lane<T>;

 public:
  struct Term {
    V prior_mean;
    V prior_variance;
    V log_weight;  ///< With all that does not depend on r
    V precision;   ///< Of r under this component
    V share;       ///< The responsibility
    Moments<V> moments;
  };

  MixturePosterior(const PriorModel<T>& model, const Components& components)
      : count(model.by_element.empty() ? components.list.size() : model.by_element.size()),
        model_(model),
        components_(components) {}

  /// `same_variance` promises that `variance` is that of the last call.
  HWY_INLINE Moments<V> weigh(const Stretch<T, V>& at, V r, V variance, bool same_variance) {
    if (!same_variance || !model_.by_element.empty()) prepare(at, variance);
    V peak = std::numeric_limits<T>::lowest();
    for (Term& term : terms()) {
      const V error = r - term.prior_mean;
      const V gain = term.prior_variance * term.precision;
      term.share =
          mul_sub(sum_of_parts(error * error, model_.parts), term.precision * 0.5, term.log_weight);
      term.moments = {mul_add(gain, error, term.prior_mean), gain * variance};
      if (bounded_) term.share += cut(term.moments);
      peak = max(peak, term.share);
    }
    V total = 0;
    for (Term& term : terms()) {
      term.share = exp(max(term.share - peak, kLowestExponent<V> / 2));
      total += term.share;
    }
    const V normaliser = 1 / total;
    Moments<V> result{0, 0};
    for (Term& term : terms()) {
      term.share *= normaliser;
      result.mean = mul_add(term.share, term.moments.mean, result.mean);
    }
    for (const Term& term : terms()) {
      result.variance =
          mul_add(term.share, norm_add(term.moments.mean - result.mean, term.moments.variance),
                  result.variance);
    }
    return result;
  }

  HWY_INLINE std::span<Term> terms() { return {terms_, count}; }

  const std::size_t count;

 private:
  void prepare(const Stretch<T, V>& at, V variance) {
    for (std::size_t c = 0; c < count; ++c) {
      Term& term = terms_[c];
      if (model_.by_element.empty()) {
        const Component& given = components_.list[c];
        term.prior_mean =
            select(imaginary_lanes<T>(), model_.parts == 2 ? given.mean.imag() : given.mean.real(),
                   given.mean.real());
        term.prior_variance = given.variance;
        term.log_weight = std::max(std::log(given.weight), -1e30);
      } else {
        const ElementComponent<T>& given = model_.by_element[c];
        term.prior_mean = at(given.mean);
        term.prior_variance = at(given.variance);
        term.log_weight = at(given.log_weight);
      }
      term.precision = 1 / (term.prior_variance + variance);
      term.log_weight =
          mul_add(log(term.precision), 0.5 * static_cast<double>(model_.parts), term.log_weight);
      Moments<V> prior{term.prior_mean, term.prior_variance};
      if (bounded_) term.log_weight += -cut(prior);
    }
  }

  /// Cuts a Gaussian to the bounds, and returns ln of the mass left, less a constant.
  HWY_INLINE V cut(Moments<V>& gaussian) const {
    const auto inside = truncate<V>(gaussian.mean, gaussian.variance, components_.bounds.lower,
                                    components_.bounds.upper);
    const V log_mass =
        inside.log_mass -
        0.5 * (log(gaussian.variance) + norm(inside.mode - gaussian.mean) / gaussian.variance);
    const auto spread = gaussian.variance > 0;
    gaussian = {select(spread, inside.mean, gaussian.mean), inside.variance};
    return select(spread, log_mass, 0);
  }

  const PriorModel<T>& model_;
  const Components& components_;
  bool bounded_ = components_.is_bounded();
  Term terms_[Mixture::kMaxComponents];
};

UNMIX_KERNEL_END
