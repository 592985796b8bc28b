// Products in 16-bit fixed point, at about twice the speed of single precision. A result's error is
// some 1e-5 of the product of the norms, which suits a product with a residual: the error then
// shrinks with the residual.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstdint>

#include "simd/product.h"

namespace unmix {

/// Each 32-bit word holds the entries of two successive rows, which the tile multiplies by a pair
/// of a vector's entries at once. Vectors and columns have norms that fit 16 bits, so no entry
/// and no sum can overflow.
class CoarseMatrix {
  static constexpr double kNorm = 32000;

 public:
  template <class T>
  explicit CoarseMatrix(const Panels<T>& matrix)
      : depth_(matrix.depth), words_(divide_up(matrix.depth, 2), matrix.width) {
    const auto for_each_run = [&](const auto& visit) {
      for (std::size_t j = 0; j < matrix.width; j += kPanel<T>) {
        const T* const panel = matrix.data + j / kPanel<T> * matrix.panel_step;
        for (std::size_t k = 0; k < depth_; ++k) visit(k, j, panel + k * matrix.row_step);
      }
    };
    std::vector<T> energies(padded<T>(matrix.width));
    for_each_run([&](std::size_t, std::size_t first, const T* run) {
      for (std::size_t j = 0; j < kPanel<T>; ++j) energies[first + j] += run[j] * run[j];
    });
    unit_ = std::sqrt(*std::max_element(energies.begin(), energies.end())) / kNorm;
    const auto scale = static_cast<T>(1 / unit_);
    for_each_run([&](std::size_t k, std::size_t first, const T* run) {
      std::int32_t* const words = &words_.at(k / 2, first);
      for (std::size_t j = 0; j < kPanel<T>; ++j) words[j] |= in_half(run[j] * scale, k % 2);
    });
  }

  /// out[r] = left[r] times the matrix. A vector that is not finite gives NaN.
  template <class T>
  void multiply(RowList<T> left, RowList<T> out, int threads) const {
    const Panels<std::int32_t> matrix = words_.panels();
    Scratch scratch;
    const RowList<std::int32_t> pairs = take_rows<std::int32_t>(scratch, left.size(), matrix.depth);
    const RowList<std::int32_t> sums = take_rows<std::int32_t>(scratch, left.size(), matrix.width);
    auto* const units = scratch.take<double>(left.size());
    for (std::size_t row = 0; row < left.size(); ++row)
      units[row] = round_to_pairs(left[row], pairs[row]);
    unmix::multiply<std::int32_t>(pairs, matrix, sums, {.threads = threads});
    for (std::size_t row = 0; row < left.size(); ++row) {
      const auto unit = static_cast<T>(units[row] * unit_);
      std::transform(sums[row], sums[row] + matrix.width, out[row],
                     [=](std::int32_t sum) { return static_cast<T>(sum) * unit; });
    }
  }

 private:
  /// The nearest integer, in the low or the high half of a word.
  template <class T>
  static std::int32_t in_half(T value, std::size_t half) {
    const auto biased = static_cast<std::uint32_t>(static_cast<std::int32_t>(value + T(32768.5)));
    return static_cast<std::int32_t>((biased ^ 0x8000U) << (16 * half));
  }

  /// Returns the value of an integer 1.
  template <class T>
  double round_to_pairs(const T* values, std::int32_t* pairs) const {
    const double norm = Eigen::VectorX<T>::Map(values, depth_).norm();
    if (!(norm > 0 && std::isfinite(norm))) {
      std::fill_n(pairs, divide_up(depth_, 2), 0);
      return norm;
    }
    const auto scale = static_cast<T>(kNorm / norm);
    for (std::size_t k = 0, count = depth_ / 2; k < count; ++k)
      pairs[k] = in_half(values[2 * k] * scale, 0) | in_half(values[2 * k + 1] * scale, 1);
    if (depth_ % 2 == 1) pairs[depth_ / 2] = in_half(values[depth_ - 1] * scale, 0);
    return norm / kNorm;
  }

  std::size_t depth_;
  PackedMatrix<std::int32_t> words_;
  double unit_;  ///< The value of an integer 1
};

}  // namespace unmix
