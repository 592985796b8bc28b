// What a Detector works out once: its settings with defaults filled in, and its tables.
#pragma once

#include <tuple>
#include <vector>

#include "model/alphabet.h"
#include "unmix/detect.h"

namespace unmix::detection {

struct Plan {
  Plan(const std::vector<Constellation>& constellations, const DetectOptions& options);

  template <class T>
  const Modulation<T>& modulation(std::size_t stream) const {
    const std::size_t index = table_of_stream[table_of_stream.size() == 1 ? 0 : stream];
    return std::get<std::vector<Modulation<T>>>(tables)[index];
  }

  DetectMethod method;
  Demap demap;
  EpVariant variant;
  int iterations = 1;
  double damping = 0;
  /// For each update of annealed EP's sites, the factor on the precision of the cavities.
  std::vector<double> sharpness;

  std::size_t bits_per_symbol = 0;
  /// Every constellation splits into axes, so EP can use the real model.
  bool all_on_axes = true;
  /// Both axes of every stream have the same, evenly spaced levels.
  bool all_on_one_ladder = false;
  bool all_unit_energy = true;
  std::vector<std::size_t> table_of_stream;
  std::tuple<std::vector<Modulation<float>>, std::vector<Modulation<double>>> tables;
};

}  // namespace unmix::detection
