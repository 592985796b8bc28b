// Copies values out of the caller's strided arrays.
#pragma once

#include <cstddef>

#include "unmix/array.h"

namespace unmix {

/// The number of vectors along the last axis.
std::size_t row_count(const ArrayView& array);

/// The root mean square of the real and imaginary parts, or NaN if any is not finite.
double level_of(const ArrayView& array);

/// Copies one of those vectors, times `scale`, as `parts` reals an element: 1, or 2 for complex.
template <class T>
void read_row(const ArrayView& array, std::size_t row, std::size_t parts, double scale, T* out);

}  // namespace unmix
