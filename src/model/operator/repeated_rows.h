// Finds the rows of an operator that are zero, or that repeat an earlier one.
#pragma once

#include <map>

#include "model/operator/linear_map.h"
#include "simd/random.h"

namespace unmix {

struct RepeatedRows {
  struct Repeat {
    std::size_t row;
    std::optional<std::size_t> original;  ///< Unset if the row is zero
  };

  /// Whether the measurements repeat as the rows do, noise and all. They are then copies that add
  /// nothing, and taken as independent they would say that there is no noise.
  bool are_copied_in(std::span<const double> y, std::size_t parts) const {
    const double least = rounding * Vector::Map(y.data(), std::ssize(y)).cwiseAbs().mean();
    return !kept.empty() && std::ranges::all_of(repeats, [&](const Repeat& repeat) {
      for (std::size_t part = 0; part < parts; ++part) {
        const double expected = repeat.original ? y[*repeat.original * parts + part] : 0;
        if (!(std::abs(y[repeat.row * parts + part] - expected) <= least)) return false;
      }
      return true;
    });
  }

  std::vector<Repeat> repeats;
  std::vector<std::size_t> kept;
  double rounding = 0;  ///< Values are equal if they differ by this share of the usual size
};

/// Equal rows give equal products with two random vectors, and others all but never do.
template <class T>
RepeatedRows find_repeated_rows(const LinearMap<T>& map, std::size_t parts) {
  const Rows<T> probes(2, map.columns);
  const Rows<T> images(2, map.rows);
  RandomStream random(0);
  for (T* probe : probes.all()) random.fill_normal(probe, map.columns);
  map.forward(probes.all(), images.all());
  RepeatedRows found{{}, {}, std::max(30.0 * std::numeric_limits<T>::epsilon(), 1e-12)};
  const double least = found.rounding * VectorOf<T>::Map(images[0], map.rows).cwiseAbs().mean();
  std::multimap<double, std::optional<std::size_t>> originals{{0, std::nullopt}};
  for (std::size_t row = 0; row * parts < map.rows; ++row) {
    const double key = images[0][row * parts];
    const auto end = originals.upper_bound(key + least);
    const auto same = std::find_if(originals.lower_bound(key - least), end, [&](const auto& entry) {
      return std::abs(images[1][row * parts] -
                      (entry.second ? images[1][*entry.second * parts] : 0)) <= least;
    });
    if (same != end) {
      found.repeats.push_back({row, same->second});
    } else {
      found.kept.push_back(row);
      originals.emplace_hint(end, key, row);
    }
  }
  return found;
}

}  // namespace unmix
