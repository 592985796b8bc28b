// Constellations, rearranged into the tables that kernels read.
#pragma once

#include <complex>
#include <cstddef>
#include <optional>

#include "core/table.h"
#include "unmix/constellation.h"

namespace unmix {

/// The points of square QAM, with unit mean energy.
std::vector<std::complex<double>> square_qam(std::size_t bits);

/// The levels lowest + j spacing, for j = 0 ... steps.
template <class T>
struct PamGrid {
  T lowest;
  T spacing;
  T inverse_spacing;
  int steps;

  bool operator==(const PamGrid&) const = default;
};

/// The values of one unknown: the points of a constellation, or the levels of one of its axes.
/// Bit b of a value's index, counted from the least significant, is label bit `bit_position[b]`.
template <class T>
struct Alphabet {
  struct Point {
    T re;
    T im;  ///< 0 on an axis
    T energy;
    T label;                ///< What this value adds to the index of the symbol
    std::size_t level = 0;  ///< Its place on the grid; without one, its index
  };

  Table<Point> points;
  Table<std::size_t> bit_position;
  std::complex<T> mean;
  T variance = 0;
  T min_squared_distance = 0;
  std::optional<PamGrid<T>> grid;  ///< If the values are real and evenly spaced
};

/// A constellation scaled to unit mean energy.
template <class T>
struct Modulation {
  explicit Modulation(const Constellation& constellation);

  /// What restores the constellation's own scale.
  T gain;
  Alphabet<T> plane;
  /// Where each bit moves a point along one axis only, as in square QAM, the real axis and then
  /// the imaginary one; a real constellation has only the first. Otherwise empty.
  Table<Alphabet<T>> axes;
  /// Whether it is square QAM with the labels of 3GPP TS 38.211, whose LLRs have a closed form.
  bool is_gray_qam = false;
};

}  // namespace unmix
