// A mixture of Gaussians that all elements share, and how EM learns it.
#pragma once

#include <array>

#include "unmix/prior.h"

namespace unmix {

/// The variance is that of one part.
struct Component {
  double weight = 0;
  std::complex<double> mean = 0;
  double variance = 0;
};

/// What EM needs of a component: sums of its responsibility times 1, x - mean and (x - mean)^2.
struct ComponentSums {
  double count = 0;
  double first = 0;
  double second = 0;
};
using MixtureSums = std::array<ComponentSums, Mixture::kMaxComponents>;

/// Each signal learns its own copy.
struct Components {
  std::vector<Component> list;
  Bounds bounds;

  /// E x^2 of a part, ignoring the bounds.
  double power(std::size_t parts) const;
  void rescale(double factor);
  bool is_bounded() const { return bounds != Bounds{}; }
  /// Whether it is a spike at 0 and then Gaussians centred there.
  bool is_spike_and_slabs() const;
  bool is_bernoulli_gaussian() const {
    return list.size() == 2 && is_spike_and_slabs() && !is_bounded();
  }
  /// The M step. Spikes stay where they are, and so do all means unless `moves_means`.
  void learn(const MixtureSums& sums, bool moves_means);
  Mixture in_units(double unit, std::size_t parts) const;
};

/// The components at one element, with their weights summing to 1.
Components components_at(const Mixture& mixture, std::size_t element, std::size_t parts);

}  // namespace unmix
