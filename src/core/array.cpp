#include "unmix/array.h"

#include <ostream>

#include "core/refuse.h"

namespace unmix {

void Shape::push_back(std::ptrdiff_t value) {
  if (rank_ == kMaxRank) refuse("an array may have at most ", kMaxRank, " dimensions");
  values_[rank_++] = value;
}

Shape Shape::without_last(std::size_t count) const {
  Shape leading;
  for (std::size_t axis = 0; axis + count < rank_; ++axis) leading.push_back(values_[axis]);
  return leading;
}

std::size_t Shape::elements() const {
  std::ptrdiff_t product = 1;
  for (const std::ptrdiff_t extent : *this) {
    if (__builtin_mul_overflow(product, extent, &product)) refuse("shape ", *this, " is too large");
  }
  return static_cast<std::size_t>(product);
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '(';
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    stream << (axis > 0 ? ", " : "") << shape[axis];
  }
  return stream << (shape.rank() == 1 ? ",)" : ")");
}

ArrayView::ArrayView(const void* data, ElementType type, const Shape& shape,
                     const Shape& byte_strides)
    : data_(data), shape_(shape), byte_strides_(byte_strides), type_(type), given_(true) {
  if (shape.rank() != byte_strides.rank()) {
    refuse("shape ", shape, " and strides ", byte_strides, " must have the same length");
  }
  for (const std::ptrdiff_t extent : shape) {
    if (extent < 0) refuse("shape ", shape, " has a negative extent");
  }
  if (data == nullptr && shape.elements() > 0) refuse("an array of shape ", shape, " has no data");
}

Shape ArrayView::row_major_strides(const Shape& shape, std::ptrdiff_t element_size) {
  Shape strides = shape;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    strides[axis] = element_size;
    element_size *= shape[axis];
  }
  return strides;
}

}  // namespace unmix
