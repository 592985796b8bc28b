#include "model/prior_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/refuse.h"

namespace unmix {
namespace {

void check(const Bounds& bounds, std::size_t parts) {
  if (!(bounds.lower < bounds.upper))
    refuse("bounds is (", bounds.lower, ", ", bounds.upper, "); the lower must be below the upper");
  if (parts == 2 && bounds != Bounds{}) refuse("the prior has bounds, but the signal is complex");
}

void check(const Mixture& mixture, std::size_t elements, std::size_t parts) {
  const std::size_t count = mixture.components;
  if (count < 1 || count > Mixture::kMaxComponents)
    refuse("the prior has ", count, " components; it may have 1 to ", Mixture::kMaxComponents);
  for (const std::size_t size :
       {mixture.weights.size(), mixture.means.size(), mixture.variances.size()}) {
    if (size != count && size != count * elements)
      refuse("the prior has parameters for ", size / count, " elements, but x has ", elements);
    if (size != count && mixture.learn)
      refuse("a prior that differs between elements cannot be learned from one signal");
  }
  for (const auto& [name, values] :
       {std::pair{"weight", &mixture.weights}, {"variance", &mixture.variances}}) {
    for (const double value : *values) {
      if (!(value >= 0 && std::isfinite(value)))
        refuse("the prior has a ", name, " of ", value, "; it must be finite, and 0 or more");
    }
  }
  for (const auto& mean : mixture.means) {
    if (!std::isfinite(std::abs(mean)))
      refuse("the prior has a mean of ", mean, "; it must be finite");
    if (parts == 1 && mean.imag() != 0) refuse("the prior is complex, but the signal is real");
  }
  check(mixture.bounds, parts);
}

/// The components at one element, with their weights summing to 1.
Components components_at(const Mixture& mixture, std::size_t element, std::size_t parts) {
  Components result{{}, mixture.bounds};
  double total = 0;
  for (std::size_t c = 0; c < mixture.components; ++c) {
    const auto at = [&](const auto& values) {
      return values[(element * mixture.components + c) % values.size()];
    };
    const Component& added =
        result.list.emplace_back(Component{at(mixture.weights), at(mixture.means),
                                           at(mixture.variances) / static_cast<double>(parts)});
    total += added.weight;
    if (added.variance == 0 &&
        (added.mean.real() < mixture.bounds.lower || added.mean.real() > mixture.bounds.upper)) {
      refuse("the prior has a spike at ", added.mean.real(), ", outside its bounds");
    }
  }
  if (total == 0) refuse("the prior's weights are all 0");
  for (Component& component : result.list) component.weight /= total;
  return result;
}

/// E (x - mean)^2 of a Gaussian cut to the bounds.
double spread_within(const Component& component, const Bounds& bounds) {
  const double deviation = std::sqrt(component.variance);
  const double a = std::clamp((bounds.lower - component.mean.real()) / deviation, -30.0, 30.0);
  const double b = std::clamp((bounds.upper - component.mean.real()) / deviation, -30.0, 30.0);
  const double sign = a > 0 ? 1 : -1;
  const double mass = std::abs(std::erfc(sign * a / std::numbers::sqrt2) -
                               std::erfc(sign * b / std::numbers::sqrt2)) *
                      std::sqrt(std::numbers::pi / 2);
  return component.variance *
         (mass > 0 ? 1 + (a * std::exp(-a * a / 2) - b * std::exp(-b * b / 2)) / mass : 1);
}

/// Redraws until a value lies within the bounds.
template <class Draw>
double draw_within(const Bounds& bounds, const Draw& draw) {
  for (int attempt = 0; attempt < 100'000; ++attempt) {
    if (const double value = draw(); value >= bounds.lower && value <= bounds.upper) return value;
  }
  refuse("the prior's bounds leave too little of it to draw from");
}

}  // namespace

double Components::power(std::size_t parts) const {
  double sum = 0;
  for (const Component& each : list)
    sum += each.weight * (std::norm(each.mean) / static_cast<double>(parts) + each.variance);
  return sum;
}

void Components::rescale(double factor) {
  for (Component& each : list)
    each = {each.weight, each.mean * factor, each.variance * factor * factor};
}

bool Components::is_bernoulli_gaussian() const {
  return list.size() == 2 && list[0].variance == 0 && list[0].mean == 0.0 && list[1].mean == 0.0 &&
         !is_bounded();
}

void Components::learn(const MixtureSums& sums, bool moves_means) {
  // A little of an element in each component keeps it alive, and its moments defined.
  constexpr double kPseudoCount = 1e-3;
  double total = 0;
  for (std::size_t c = 0; c < list.size(); ++c) total += sums[c].count + kPseudoCount;
  if (!std::isfinite(total)) return;
  for (std::size_t c = 0; c < list.size(); ++c) {
    Component& component = list[c];
    const double count = sums[c].count + kPseudoCount;
    component.weight = count / total;
    if (component.variance == 0) continue;
    const double shift = moves_means && !is_bounded() ? sums[c].first / count : 0;
    const double spread =
        (sums[c].second + kPseudoCount * component.variance) / count - shift * shift;
    const double growth =
        spread / (is_bounded() ? spread_within(component, bounds) : component.variance);
    component.mean += shift;
    component.variance = std::clamp(component.variance * growth, 1e-18, 1e18);
  }
}

Mixture Components::in_units(double unit, std::size_t parts) const {
  Mixture result{list.size(), {}, {}, {}, {bounds.lower * unit, bounds.upper * unit}};
  for (const Component& each : list) {
    result.weights.push_back(each.weight);
    result.means.push_back(each.mean * unit);
    result.variances.push_back(each.variance * unit * unit * static_cast<double>(parts));
  }
  return result;
}

template <class T>
PriorModel<T>::PriorModel(const Prior& prior, std::size_t elements, std::size_t parts)
    : prior(prior), size(elements * parts), parts(parts) {
  if (const auto* mixture = std::get_if<Mixture>(&prior)) {
    take(*mixture);
  } else if (const auto* laplace = std::get_if<Laplace>(&prior)) {
    if (!(laplace->scale > 0 && std::isfinite(laplace->scale)))
      refuse("scale is ", laplace->scale, "; it must be positive");
    check(laplace->bounds, parts);
    unit = laplace->scale;
    shared.bounds = {laplace->bounds.lower / unit, laplace->bounds.upper / unit};
  } else if (const auto* constellation = std::get_if<Constellation>(&prior)) {
    modulation.emplace(*constellation);
    unit = Modulation<double>(*constellation).gain;
  } else if (const auto* soft = std::get_if<SoftThreshold>(&prior);
             soft != nullptr && !(soft->alpha > 0)) {
    refuse("alpha is ", soft->alpha, "; it must be positive");
  }
}

template <class T>
void PriorModel<T>::take(const Mixture& mixture) {
  check(mixture, size / parts, parts);
  const std::size_t distinct =
      std::max({mixture.weights.size(), mixture.means.size(), mixture.variances.size()}) /
      mixture.components;
  double power = 0;
  for (std::size_t i = 0; i < distinct; ++i) power += components_at(mixture, i, parts).power(parts);
  if (power == 0) refuse("the prior says that x is 0");
  unit = std::sqrt(power / static_cast<double>(distinct));
  if (distinct == 1) shared = components_at(mixture, 0, parts);
  shared.rescale(1 / unit);
  shared.bounds = {mixture.bounds.lower / unit, mixture.bounds.upper / unit};
  if (distinct == 1) return;

  by_element.assign(mixture.components, {Padded<T>(size), Padded<T>(size), Padded<T>(size)});
  for (std::size_t i = 0; i < size; ++i) {
    Components here = components_at(mixture, i / parts, parts);
    here.rescale(1 / unit);
    for (std::size_t c = 0; c < mixture.components; ++c) {
      const Component& component = here.list[c];
      by_element[c].log_weight.data()[i] =
          static_cast<T>(std::max(std::log(component.weight), -1e30));
      by_element[c].mean.data()[i] =
          static_cast<T>(i % parts == 0 ? component.mean.real() : component.mean.imag());
      by_element[c].variance.data()[i] = static_cast<T>(component.variance);
    }
  }
}

template <class T>
double PriorModel<T>::denoise(const Components& components, const Noisy<T>& noisy,
                              const Estimate<T>& estimate, MixtureSums* sums) const {
  return dispatch(active_isa(), [&](auto tag) {
    return ScalarKernels<T, tag>::denoise(*this, components, noisy, estimate, sums);
  });
}

template <class T>
double PriorModel<T>::expect(const Components& components, const Noisy<T>& noisy, MixtureSums* sums,
                             std::span<T* const> element_sums) const {
  return dispatch(active_isa(), [&](auto tag) {
    return ScalarKernels<T, tag>::expect(*this, components, noisy, sums, element_sums);
  });
}

template <class T>
double PriorModel<T>::pull_back(const Noisy<T>& noisy, double variance_adjoint, T* adjoint) const {
  return dispatch(active_isa(), [&](auto tag) {
    return ScalarKernels<T, tag>::pull_back(*this, noisy, variance_adjoint, adjoint);
  });
}

template <class T>
bool PriorModel<T>::is_distribution() const {
  return !std::holds_alternative<SoftThreshold>(prior) && !std::holds_alternative<Denoiser>(prior);
}

template <class T>
void PriorModel<T>::draw(RandomStream& random, T* x) const {
  if (!is_distribution())
    refuse("signals cannot be drawn from a denoiser; give a prior that is a distribution");
  for (std::size_t i = 0; i < size; i += parts) {
    Component chosen;
    if (modulation) {
      const auto& point = modulation->plane.points[random.below(modulation->plane.points.size())];
      chosen.mean = {point.re, point.im};
    }
    double rest = random.uniform();
    for (std::size_t c = 0; c < shared.list.size() && rest > 0; ++c, rest -= chosen.weight)
      chosen = shared.list[c];
    for (std::size_t c = 0; c < by_element.size() && rest > 0; ++c, rest -= chosen.weight) {
      const ElementComponent<T>& each = by_element[c];
      chosen = {std::exp(each.log_weight.data()[i]),
                {each.mean.data()[i], each.mean.data()[i + parts - 1]},
                each.variance.data()[i]};
    }
    for (std::size_t part = 0; part < parts; ++part) {
      const double mean = part == 0 ? chosen.mean.real() : chosen.mean.imag();
      x[i + part] = static_cast<T>(draw_within(shared.bounds, [&] {
        if (std::holds_alternative<Laplace>(prior))
          return (random.bits() % 2 * 2.0 - 1) * std::log(random.uniform());
        return chosen.variance == 0 ? mean : mean + std::sqrt(chosen.variance) * random.normal();
      }));
    }
  }
}

template class PriorModel<float>;
template class PriorModel<double>;

bool is_complex(const Prior& prior) {
  const auto any_complex = [](const auto& values) {
    return std::ranges::any_of(values, [](const auto& value) { return value.imag() != 0; });
  };
  if (const auto* mixture = std::get_if<Mixture>(&prior)) return any_complex(mixture->means);
  const auto* constellation = std::get_if<Constellation>(&prior);
  return constellation != nullptr && any_complex(constellation->points());
}

void check(const Quantiser& quantiser) {
  const auto& thresholds = quantiser.thresholds;
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (thresholds.empty() || !std::ranges::all_of(thresholds, is_finite) ||
      std::ranges::adjacent_find(thresholds, std::greater_equal()) != thresholds.end()) {
    refuse("the quantiser's thresholds must be one or more finite numbers, ascending");
  }
}

Bounds cell_of(const Quantiser& quantiser, double value) {
  const auto above = std::ranges::lower_bound(quantiser.thresholds, value);
  Bounds cell;
  if (above != quantiser.thresholds.begin()) cell.lower = above[-1];
  if (above != quantiser.thresholds.end()) cell.upper = *above;
  return cell;
}

}  // namespace unmix
