#include "core/read.h"

#include <Eigen/Core>

namespace unmix {
namespace {

template <class Source, class T>
void convert(const std::byte* data, std::ptrdiff_t stride, std::size_t size, bool from_complex,
             std::size_t parts, double scale, T* out) {
  const std::size_t source_parts = from_complex ? 2 : 1;
  if (parts == source_parts && stride == static_cast<std::ptrdiff_t>(parts * sizeof(Source))) {
    const auto* values = reinterpret_cast<const Source*>(data);
    for (std::size_t i = 0; i < size * parts; ++i) out[i] = static_cast<T>(values[i] * scale);
    return;
  }
  for (std::size_t i = 0; i < size; ++i, data += stride) {
    const auto* value = reinterpret_cast<const Source*>(data);
    out[i * parts] = static_cast<T>(value[0] * scale);
    if (parts == 2) out[2 * i + 1] = from_complex ? static_cast<T>(value[1] * scale) : 0;
  }
}

}  // namespace

std::size_t row_count(const ArrayView& array) { return array.shape().without_last(1).elements(); }

template <class T>
void read_row(const ArrayView& array, std::size_t row, std::size_t parts, double scale, T* out) {
  const std::byte* data = array.data();
  for (std::size_t axis = array.rank() - 1; axis-- > 0;) {
    const auto extent = static_cast<std::size_t>(array.shape()[axis]);
    data += static_cast<std::ptrdiff_t>(row % extent) * array.byte_strides()[axis];
    row /= extent;
  }
  (is_single(array.type())
       ? convert<float, T>
       : convert<double, T>)(data, array.byte_strides().from_end(1),
                             static_cast<std::size_t>(array.shape().from_end(1)),
                             is_complex(array.type()), parts, scale, out);
}

double level_of(const ArrayView& array) {
  const std::size_t parts = is_complex(array.type()) ? 2 : 1;
  Eigen::VectorXd row(array.shape().from_end(1) * parts);
  double norm = 0;
  for (std::size_t index = 0; index < row_count(array); ++index) {
    read_row(array, index, parts, 1, row.data());
    if (!row.allFinite()) return NAN;
    norm = std::hypot(norm, row.stableNorm());
  }
  return norm / std::sqrt(array.shape().elements() * parts);
}

template void read_row(const ArrayView&, std::size_t, std::size_t, double, float*);
template void read_row(const ArrayView&, std::size_t, std::size_t, double, double*);

}  // namespace unmix
