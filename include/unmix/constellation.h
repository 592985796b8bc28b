#pragma once

#include <complex>
#include <cstddef>
#include <string_view>
#include <vector>

namespace unmix {

/// The points a symbol can take. A point's index, read most significant bit first, is its label.
class Constellation {
 public:
  static constexpr std::size_t kMaxPoints = 4096;

  /// The caller's own points, used as they are: 2, 4, ... 4096 distinct finite values.
  explicit Constellation(std::vector<std::complex<double>> points);

  /// "bpsk", "qpsk", "16qam" ... "4096qam" or "8psk" ... "4096psk", with unit mean energy.
  /// QAM is labelled as in 3GPP TS 38.211 section 5.1, PSK by a Gray code; BPSK is +1, -1.
  static Constellation named(std::string_view name);

  const std::vector<std::complex<double>>& points() const { return points_; }
  std::size_t bits_per_symbol() const;
  /// Bit `position` of the label of point `index`; position 0 is sent first.
  bool bit(std::size_t index, std::size_t position) const;

 private:
  std::vector<std::complex<double>> points_;
};

}  // namespace unmix
