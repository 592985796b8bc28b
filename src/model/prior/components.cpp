#include "model/prior/components.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/refuse.h"

namespace unmix {
namespace {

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

}  // namespace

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

bool Components::is_spike_and_slabs() const {
  return list.size() >= 2 && list[0].variance == 0 &&
         std::ranges::all_of(list, [](const Component& each) { return each.mean == 0.0; });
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

}  // namespace unmix
