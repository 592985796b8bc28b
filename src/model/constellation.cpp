#include "unmix/constellation.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

#include "core/refuse.h"
#include "model/alphabet.h"

namespace unmix {
namespace {

using Points = std::vector<std::complex<double>>;

Points gray_psk(std::size_t size) {
  Points points(size);
  for (std::size_t step = 0; step < size; ++step) {
    const double turns = static_cast<double>(step) / static_cast<double>(size);
    points[step ^ (step >> 1U)] = std::polar(1.0, 2 * std::numbers::pi * turns);
  }
  return points;
}

}  // namespace

// 3GPP TS 38.211 section 5.1: even bits choose the real level and odd bits the imaginary one,
// each by the nested form (1 - 2 b0) (2^(n-1) - (1 - 2 b1) (2^(n-2) - ...)).
Points square_qam(std::size_t bits) {
  const std::size_t size = std::size_t{1} << bits;
  const auto level = [&](std::size_t label) {
    double value = 0;
    for (std::size_t depth = 0; depth < bits / 2; ++depth) {
      const double sign = ((label >> (2 * depth)) & 1U) != 0 ? -1 : 1;
      value = sign * (static_cast<double>(std::size_t{1} << depth) - value);
    }
    return value / std::sqrt(2 * (static_cast<double>(size) - 1) / 3);
  };
  Points points(size);
  for (std::size_t label = 0; label < size; ++label) {
    points[label] = {level(label >> 1U), level(label)};
  }
  return points;
}

Constellation::Constellation(Points points) : points_(std::move(points)) {
  const std::size_t size = points_.size();
  if (size < 2 || size > kMaxPoints || !std::has_single_bit(size)) {
    refuse("points has ", size, " values; bit labels need a power of two from 2 to ", kMaxPoints);
  }
  for (auto point = points_.begin(); point != points_.end(); ++point) {
    if (!std::isfinite(std::norm(*point))) refuse("points holds ", *point, "; all must be finite");
    if (std::find(points_.begin(), point, *point) != point) {
      refuse("points holds ", *point, " twice; all must differ");
    }
  }
}

Constellation Constellation::named(std::string_view name) {
  std::string key;
  for (const unsigned char letter : name) {
    if (letter != '-' && letter != '_' && letter != ' ') {
      key += static_cast<char>(std::tolower(letter));
    }
  }
  if (key == "bpsk" || key == "2psk") return Constellation({1, -1});
  if (key == "qpsk") return Constellation(square_qam(2));
  for (std::size_t bits = 2; (std::size_t{1} << bits) <= kMaxPoints; ++bits) {
    const std::string size = std::to_string(std::size_t{1} << bits);
    if (key == size + "psk" || key == "psk" + size) {
      return Constellation(gray_psk(std::size_t{1} << bits));
    }
    if (bits % 2 == 0 && (key == size + "qam" || key == "qam" + size)) {
      return Constellation(square_qam(bits));
    }
  }
  refuse("modulation is '", name,
         "'; the names are bpsk, qpsk, 16qam, 64qam, 256qam, 1024qam, 4096qam and 8psk, 16psk, "
         "...; for any other, give its points");
}

std::size_t Constellation::bits_per_symbol() const { return std::countr_zero(points_.size()); }

bool Constellation::bit(std::size_t index, std::size_t position) const {
  return ((index >> (bits_per_symbol() - 1 - position)) & 1U) != 0;
}

}  // namespace unmix
