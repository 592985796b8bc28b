// Counter-based random numbers: a stream depends on its key alone, never on who draws it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/isa.h"

namespace unmix {

class RandomStream {
 public:
  /// Streams that differ in any argument are independent.
  explicit RandomStream(std::uint64_t seed, std::uint32_t first = 0, std::uint64_t second = 0)
      : key_{low(seed), low(seed >> 32U)}, counter_{0, first, low(second), low(second >> 32U)} {}

  void fill_bits(std::uint32_t* out, std::size_t count);
  /// Standard Gaussians, of single-precision resolution: the tails end at 6.7.
  template <class T>
  void fill_normal(T* out, std::size_t count);

  std::uint32_t bits() {
    if (next_ == buffer_.size()) {
      fill_bits(buffer_.data(), buffer_.size());
      next_ = 0;
    }
    return buffer_[next_++];
  }
  double normal() {
    if (next_normal_ == normals_.size()) {
      fill_normal(normals_.data(), normals_.size());
      next_normal_ = 0;
    }
    return normals_[next_normal_++];
  }
  /// Strictly between 0 and 1.
  double uniform() { return (bits() + 0.5) * 0x1p-32; }
  std::size_t below(std::size_t limit) {
    return static_cast<std::size_t>(uniform() * static_cast<double>(limit));
  }

  /// Words are made this many at a time.
  static constexpr std::size_t kRun = 256;
  using Key = std::array<std::uint32_t, 2>;
  using Counter = std::array<std::uint32_t, 4>;

 private:
  static std::uint32_t low(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

  Key key_;
  Counter counter_;
  std::array<std::uint32_t, kRun> buffer_;
  std::array<float, kRun> normals_;
  std::size_t next_ = kRun;
  std::size_t next_normal_ = kRun;
};

template <Isa kIsa>
struct RandomKernels {
  /// Writes one run of words, and advances the counter.
  static void philox(const RandomStream::Key& key, RandomStream::Counter& counter,
                     std::uint32_t* run);
  static void box_muller(const std::uint32_t* run, float* normals);
};

}  // namespace unmix
