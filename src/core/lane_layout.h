// Where the values of a problem lie in the caller's memory, and where those of each lane do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "unmix/array.h"

namespace unmix {

/// The type of a real or an imaginary part. Only the C interface has the 16-bit ones.
enum class Number : std::uint8_t { kFloat32, kFloat64, kBfloat16, kInt16 };

constexpr std::ptrdiff_t number_bytes(Number number) {
  return number == Number::kFloat64 ? 8 : number == Number::kFloat32 ? 4 : 2;
}

/// The last axes of an array, read as one matrix of a batch. Vectors are one row.
struct MatrixLayout {
  const std::byte* data = nullptr;  ///< Null when the array was not given
  Number number = Number::kFloat64;
  std::ptrdiff_t imaginary = 0;  ///< Bytes from a real part to its imaginary part; 0 if real
  std::size_t rows = 1;
  std::size_t columns = 1;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;
  float unit = 1;  ///< What a count of `kInt16` is worth

  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr bool is_paired() const { return imaginary == number_bytes(number); }
  /// The adjacent bytes of one element.
  constexpr std::ptrdiff_t element_bytes() const {
    return number_bytes(number) * (is_paired() ? 2 : 1);
  }
};

/// Describes the last `axes` (0, 1 or 2) axes of `array`, broadcast to `rows` x `columns`.
MatrixLayout matrix_layout(const ArrayView& array, std::size_t axes, std::size_t rows,
                           std::size_t columns);

/// At each of `steps`, a lane's problem is at start + offsets[lane] + step * stride.
struct LaneLayout {
  static constexpr std::ptrdiff_t kUneven = std::numeric_limits<std::ptrdiff_t>::min();

  const std::ptrdiff_t* offsets;
  std::ptrdiff_t spacing = kUneven;  ///< Given where offsets[lane] is lane * spacing
  std::ptrdiff_t start = 0;
  std::ptrdiff_t stride = 0;
  std::size_t steps = 1;
};

}  // namespace unmix
