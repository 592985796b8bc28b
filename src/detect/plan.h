// What a Detector works out once: its settings with defaults filled in, and its tables.
#pragma once

#include <array>
#include <tuple>
#include <vector>

#include "core/host_device.h"
#include "detect/search_plan.h"
#include "model/alphabet.h"
#include "unmix/detect.h"

namespace unmix::detection {

/// What one pass of K-best or `auto` does.
struct Effort {
  const SearchPlan* search = nullptr;
  bool iterates = false;  ///< EP stands in for the pruned paths, not LMMSE
  bool last = true;
  bool only_if_orthogonal = false;  ///< Other channels are passed on unsolved
};

struct Plan {
  Plan(const std::vector<Constellation>& constellations, const DetectOptions& options);

  template <class T>
  UNMIX_HD const Modulation<T>& modulation(std::size_t stream) const {
    const std::size_t index = table_of_stream[table_of_stream.size() == 1 ? 0 : stream];
    return std::get<Table<Modulation<T>>>(tables)[index];
  }

  /// The passes for a size: the problems left in doubt by one go on to the next.
  std::array<Effort, 3> efforts(std::size_t antennas, std::size_t streams) const;

  DetectMethod method;
  Demap demap;
  EpVariant variant;
  Device device;
  int iterations = 1;
  double damping = 0;
  /// For each update of annealed EP's sites, the factor on the precision of the cavities.
  Table<double> sharpness;

  std::size_t bits_per_symbol = 0;
  /// Every constellation splits into axes, so EP can use the real model.
  bool all_on_axes = true;
  /// Both axes of every stream have the same, evenly spaced levels.
  bool all_on_one_grid = false;
  std::size_t levels = 0;  ///< The most levels of an axis, if all are evenly spaced; otherwise 0
  bool cannot_search = false;  ///< `auto` has fallen back on EP
  SearchPlan narrow;
  SearchPlan wide;
  bool all_unit_energy = true;
  Table<std::size_t> table_of_stream;
  std::tuple<Table<Modulation<float>>, Table<Modulation<double>>> tables;

 private:
  void plan_search(std::optional<int> paths);
};

}  // namespace unmix::detection
