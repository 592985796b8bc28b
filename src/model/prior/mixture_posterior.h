// The posterior under a mixture of Gaussians, with its E step and its derivatives.
#pragma once

#include "model/log_sum.h"
#include "model/message.h"
#include "model/prior/elementwise.h"
#include "model/prior/mixture.h"
#include "model/truncation.h"

UNMIX_KERNEL_BEGIN

/// The posterior is again a mixture. This holds it for one stretch of elements at a time.
template <class T>
class MixturePosterior {
  using V = Lane<T>;

 public:
  struct Term {
    V prior_mean;
    V prior_variance;
    V log_weight;
    V is_non_zero;     ///< 0 for a spike at 0, and otherwise 1
    V precision;       ///< Of r under this component
    V log_normaliser;  ///< Of that density
    V share;           ///< The responsibility
    Moments<V> moments;

    /// The responsibility times E (x - prior mean)^power, for `power` up to 2.
    HWY_INLINE V moment(std::size_t power) const {
      const V shift = moments.mean - prior_mean;
      return power == 0 ? share : share * (power == 1 ? shift : norm_add(shift, moments.variance));
    }
  };

  MixturePosterior(const MixturePrior<T>& prior, const Components& components)
      : count(prior.by_element.empty() ? components.list.size() : prior.by_element.size()),
        prior_(prior),
        components_(components) {}

  HWY_INLINE bool differs_by_element() const { return !prior_.by_element.empty(); }

  /// Sets all that does not depend on r.
  void prepare(const Stretch<T, V>& at, V variance) {
    for (std::size_t c = 0; c < count; ++c) {
      Term& term = terms_[c];
      if (differs_by_element()) {
        const ElementComponent<T>& given = prior_.by_element[c];
        term.prior_mean = at(given.mean);
        term.prior_variance = at(given.variance);
        term.log_weight = at(given.log_weight);
      } else if (at.offset == 0) {
        const Component& given = components_.list[c];
        term.prior_mean =
            select(imaginary_lanes<T>(), parts_ == 2 ? given.mean.imag() : given.mean.real(),
                   given.mean.real());
        term.prior_variance = given.variance;
        term.log_weight = std::max(std::log(given.weight), -1e30);
      }
      term.is_non_zero =
          select(sum_of_parts(abs(term.prior_mean), parts_) + term.prior_variance > 0, 1, 0);
      term.precision = 1 / (term.prior_variance + variance);
      term.log_normaliser = log(term.precision) * (0.5 * static_cast<double>(parts_));
      Moments<V> prior{term.prior_mean, term.prior_variance};
      if (bounded_) term.log_normaliser += -cut(prior);
    }
  }

  /// Until `normalise`, each share is the logarithm of its weight times its likelihood.
  HWY_INLINE void start() {
    for (Term& term : terms()) term.share = term.log_weight;
  }

  HWY_INLINE void observe(V r, V variance) {
    for (Term& term : terms()) term.share += condition(term, r, variance);
  }

  /// Returns to the moments of a snapshot whose evidence is already counted.
  HWY_INLINE void observe_again(V r, V variance) {
    for (Term& term : terms()) condition(term, r, variance);
  }

  HWY_INLINE void normalise() {
    V peak = std::numeric_limits<T>::lowest();
    for (const Term& term : terms()) peak = max(peak, term.share);
    V total = 0;
    for (Term& term : terms()) {
      term.share = exp(max(term.share - peak, kLowestExponent<V> / 2));
      total += term.share;
    }
    evidence_ = {peak, total};
    const V normaliser = 1 / total;
    for (Term& term : terms()) term.share *= normaliser;
  }

  HWY_INLINE Moments<V> moments() {
    Moments<V> result{0, 0};
    for (const Term& term : terms())
      result.mean = mul_add(term.share, term.moments.mean, result.mean);
    for (const Term& term : terms()) {
      result.variance =
          mul_add(term.share, norm_add(term.moments.mean - result.mean, term.moments.variance),
                  result.variance);
    }
    return result;
  }

  /// The probability that x is not 0.
  HWY_INLINE V active() {
    V sum = 0;
    for (const Term& term : terms()) sum = mul_add(term.share, term.is_non_zero, sum);
    return min(sum, 1);
  }

  /// ln of the density of r, less a constant.
  HWY_INLINE V log_evidence() const { return evidence_.peak + log(evidence_.sum); }

  /// All the steps for one snapshot, in a sweep that has one noise variance.
  HWY_INLINE Moments<V> weigh(const Stretch<T, V>& at, V r, V variance) {
    if (at.offset == 0 || differs_by_element()) prepare(at, variance);
    start();
    observe(r, variance);
    normalise();
    return moments();
  }

  HWY_INLINE std::span<Term> terms() { return {terms_, count}; }

  const std::size_t count;

 private:
  /// Sets the component's posterior moments, and returns its log-likelihood.
  HWY_INLINE V condition(Term& term, V r, V variance) const {
    const V error = r - term.prior_mean;
    const V gain = term.prior_variance * term.precision;
    term.moments = {mul_add(gain, error, term.prior_mean), gain * variance};
    const V uncut =
        neg_mul_add(sum_of_parts(error * error, parts_), term.precision * 0.5, term.log_normaliser);
    return bounded_ ? uncut + cut(term.moments) : uncut;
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

  const MixturePrior<T>& prior_;
  const Components& components_;
  bool bounded_ = components_.is_bounded();
  std::size_t parts_ = prior_.layout.parts;
  LogSum<V> evidence_;
  Term terms_[Mixture::kMaxComponents];
};

/// Sums each component's moments over the elements.
template <class T>
class MomentSums {
 public:
  explicit MomentSums(MixturePosterior<T>& posterior) : posterior_(posterior) {
    for (std::size_t c = 0; c < posterior.count; ++c) sums_[c][0] = sums_[c][1] = sums_[c][2] = 0;
  }

  HWY_INLINE void add(const Stretch<T, Lane<T>>& at) {
    for (std::size_t c = 0; c < posterior_.count; ++c) {
      UNMIX_FOR(power, 0, 3) sums_[c][power] += at.only(posterior_.terms()[c].moment(power));
    }
  }

  void write(MixtureSums& sums) const {
    for (std::size_t c = 0; c < posterior_.count; ++c)
      sums[c] = {total(sums_[c][0]), total(sums_[c][1]), total(sums_[c][2])};
  }

 private:
  MixturePosterior<T>& posterior_;
  Lane<T> sums_[Mixture::kMaxComponents][3];
};

template <class T>
double expect_mixture(MixturePosterior<T> posterior, const Layout& layout, const Noisy<T>& noisy,
                      MixtureSums* sums, std::span<T* const> element_sums) {
  MomentSums<T> moments(posterior);
  double likelihood = 0;
  for (const auto at : sweep<T, Lane<T>>(layout.size())) {
    posterior.weigh(at, at(noisy.r), noisy.variance);
    likelihood += total(at.only(posterior.log_evidence()));
    if (sums != nullptr) moments.add(at);
    for (std::size_t i = 0; i < element_sums.size(); ++i)
      at.put(element_sums[i], at(element_sums[i]) + posterior.terms()[i / 3].moment(i % 3));
  }
  if (sums != nullptr) moments.write(*sums);
  return likelihood / static_cast<double>(layout.parts);
}

/// The loss is the posterior mean of f(x) = adjoint x + c |x - mean|^2, so its derivatives are the
/// covariances of f with x / v, for r, and with |x - r|^2 / 2v^2, for v.
template <class T>
double pull_back_mixture(MixturePosterior<T> posterior, const Layout& layout, const Noisy<T>& noisy,
                         double variance_adjoint, T* adjoint) {
  using V = Lane<T>;
  const V c = variance_adjoint / static_cast<double>(layout.size());
  V with_distance = 0;
  for (const auto at : sweep<T, V>(layout.size())) {
    const V r = at(noisy.r);
    const V given = at(adjoint);
    const Moments<V> whole = posterior.weigh(at, r, noisy.variance);
    V with_x = 0;
    V here = 0;
    for (const auto& term : posterior.terms()) {
      const V offset = term.moments.mean - whole.mean;
      const V spread = term.moments.variance;
      const V distance = term.moments.mean - r;
      const V excess = sum_of_parts(
          mul_add(given, offset, c * (norm_add(offset, spread) - whole.variance)), layout.parts);
      const V within = spread * mul_add(c + c, offset, given);
      with_x = mul_add(term.share, mul_add(excess, offset, within), with_x);
      here = mul_add(term.share,
                     mul_add(excess, norm_add(distance, spread),
                             2 * mul_add(within, distance, c * spread * spread)),
                     here);
    }
    at.put(adjoint, with_x * (1 / noisy.variance));
    with_distance += at.only(here);
  }
  return total(with_distance) / (2 * noisy.variance * noisy.variance);
}

UNMIX_KERNEL_END
