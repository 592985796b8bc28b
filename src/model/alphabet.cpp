#include "model/alphabet.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace unmix {
namespace {

using Points = std::vector<std::complex<double>>;

// Accepts a grid whose points were rounded to single precision.
constexpr double kGridTolerance = 1e-7;

template <class T>
std::optional<PamGrid<T>> as_grid(Points values) {
  std::ranges::sort(values, {}, [](const auto& value) { return value.real(); });
  const int steps = static_cast<int>(values.size()) - 1;
  const double lowest = values.front().real();
  const double spacing = (values.back().real() - lowest) / steps;
  for (int j = 0; j <= steps; ++j) {
    if (std::abs(values[j] - (lowest + j * spacing)) > kGridTolerance) return std::nullopt;
  }
  return PamGrid<T>{T(lowest), T(spacing), T(1 / spacing), steps};
}

/// The alphabet of the labels that have only bits of `mask` set.
template <class T, class Projection>
Alphabet<T> alphabet_of(const Points& points, std::size_t bits, std::size_t mask,
                        const Projection& project) {
  std::vector<std::size_t> positions;
  std::vector<typename Alphabet<T>::Point> rows;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (((mask >> bit) & 1U) != 0) positions.push_back(bits - 1 - bit);
  }
  Points values;
  std::complex<double> sum = 0;
  double closest = std::numeric_limits<double>::infinity();
  for (std::size_t label = 0; label < points.size(); ++label) {
    if ((label & ~mask) != 0) continue;
    const std::complex<double> value = project(points[label]);
    for (const auto& other : values) closest = std::min(closest, std::norm(value - other));
    values.push_back(value);
    sum += value;
    rows.push_back({T(value.real()), T(value.imag()), T(std::norm(value)), T(label)});
  }
  const auto count = static_cast<double>(values.size());
  double spread = 0;
  for (const auto& value : values) spread += std::norm(value - sum / count);
  Alphabet<T> alphabet;
  // A symmetric alphabet's mean is exactly 0, which lets detectors skip work.
  alphabet.mean = std::abs(sum) < 1e-12 * count ? 0 : sum / count;
  alphabet.variance = T(spread / count);
  alphabet.min_squared_distance = T(closest);
  alphabet.grid = as_grid<T>(values);
  for (std::size_t j = 0; j < rows.size(); ++j) {
    const auto& grid = alphabet.grid;
    rows[j].level = grid ? std::lround((rows[j].re - grid->lowest) / grid->spacing) : j;
  }
  alphabet.points = std::move(rows);
  alphabet.bit_position = std::move(positions);
  return alphabet;
}

/// Whether the bits of `real_mask` alone set the real part, and the others the imaginary part.
bool is_grid(const Points& points, std::size_t real_mask) {
  const bool is_real = real_mask == points.size() - 1;
  for (std::size_t label = 0; label < points.size(); ++label) {
    const std::complex<double> expected(points[label & real_mask].real(),
                                        is_real ? 0 : points[label & ~real_mask].imag());
    if (std::abs(points[label] - expected) > kGridTolerance) return false;
  }
  return real_mask != 0;
}

bool is_named_qam(const Points& points) {
  return std::ranges::equal(points, square_qam(std::countr_zero(points.size())),
                            [](auto a, auto b) { return std::abs(a - b) < kGridTolerance; });
}

}  // namespace

template <class T>
Modulation<T>::Modulation(const Constellation& constellation) {
  Points points = constellation.points();
  const std::size_t bits = constellation.bits_per_symbol();
  const std::size_t all_bits = points.size() - 1;

  double length = 0;
  for (const auto& point : points) length = std::hypot(length, std::abs(point));
  double scale = length / std::sqrt(static_cast<double>(points.size()));
  if (std::abs(scale - 1) < 1e-12) scale = 1;
  for (auto& point : points) point /= scale;
  gain = T(scale);
  plane = alphabet_of<T>(points, bits, all_bits, [](auto point) { return point; });

  std::size_t real_mask = 0;
  for (std::size_t bit = 1; bit < points.size(); bit *= 2) {
    if (std::abs(points[bit].real() - points[0].real()) > kGridTolerance) real_mask |= bit;
  }
  if (!is_grid(points, real_mask)) return;
  std::vector parts{
      alphabet_of<T>(points, bits, real_mask, [](auto point) { return point.real(); })};
  if (real_mask != all_bits) {
    parts.push_back(alphabet_of<T>(points, bits, all_bits & ~real_mask,
                                   [](auto point) { return point.imag(); }));
  }
  axes = std::move(parts);
  is_gray_qam = bits % 2 == 0 && is_named_qam(points);
}

template struct Modulation<float>;
template struct Modulation<double>;

}  // namespace unmix
