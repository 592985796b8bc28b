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

/// The only value of an array without axes.
double scalar_value(const ArrayView& array);

}  // namespace unmix
