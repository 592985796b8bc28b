#include "core/broadcast.h"

#include <algorithm>

namespace unmix {

std::optional<Shape> broadcast(const Shape& first, const Shape& second) {
  Shape result;
  for (std::size_t position = std::max(first.rank(), second.rank()); position > 0; --position) {
    const std::ptrdiff_t a = position <= first.rank() ? first.from_end(position) : 1;
    const std::ptrdiff_t b = position <= second.rank() ? second.from_end(position) : 1;
    if (a != b && a != 1 && b != 1) return std::nullopt;
    result.push_back(a == 1 ? b : a);
  }
  return result;
}

std::ptrdiff_t broadcast_stride(const ArrayView& array, std::size_t position) {
  const bool repeats = position > array.rank() || array.shape().from_end(position) == 1;
  return repeats ? 0 : array.byte_strides().from_end(position);
}

std::ptrdiff_t broadcast_offset(const ArrayView& array, std::size_t own_axes, const Shape& batch,
                                std::size_t index) {
  auto rest = static_cast<std::ptrdiff_t>(index);
  std::ptrdiff_t offset = 0;
  for (std::size_t position = 1; position <= batch.rank(); ++position) {
    offset += rest % batch.from_end(position) * broadcast_stride(array, position + own_axes);
    rest /= batch.from_end(position);
  }
  return offset;
}

double scalar_value(const ArrayView& array) {
  return is_single(array.type()) ? *reinterpret_cast<const float*>(array.data())
                                 : *reinterpret_cast<const double*>(array.data());
}

}  // namespace unmix
