#pragma once

#include <cstddef>
#include <optional>

#include "unmix/array.h"

namespace unmix {

/// NumPy's broadcast of two shapes, or nothing if they conflict.
std::optional<Shape> broadcast(const Shape& first, const Shape& second);

/// The byte stride of the axis `position` from the end, or 0 if the array repeats along it.
std::ptrdiff_t broadcast_stride(const ArrayView& array, std::size_t position);

/// Where item `index` of `batch` starts, in bytes, in an array whose last `own_axes` are the
/// item's.
std::ptrdiff_t broadcast_offset(const ArrayView& array, std::size_t own_axes, const Shape& batch,
                                std::size_t index);

/// The last axes of an array, read as one matrix of a batch. Vectors are one row.
struct MatrixLayout {
  const std::byte* data = nullptr;  ///< Null when the array was not given
  ElementType type = ElementType::kFloat64;
  std::size_t rows = 1;
  std::size_t columns = 1;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;

  constexpr explicit operator bool() const { return data != nullptr; }
};

/// Describes the last `axes` (0, 1 or 2) axes of `array`, broadcast to `rows` x `columns`.
MatrixLayout matrix_layout(const ArrayView& array, std::size_t axes, std::size_t rows,
                           std::size_t columns);

/// The only value of an array without axes.
double scalar_value(const ArrayView& array);

}  // namespace unmix
