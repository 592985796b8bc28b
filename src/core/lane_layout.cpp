#include "core/lane_layout.h"

#include "core/broadcast.h"

namespace unmix {

MatrixLayout matrix_layout(const ArrayView& array, std::size_t axes, std::size_t rows,
                           std::size_t columns) {
  if (!array) return {};
  const Number number = is_single(array.type()) ? Number::kFloat32 : Number::kFloat64;
  return {.data = array.data(),
          .number = number,
          .imaginary = is_complex(array.type()) ? number_bytes(number) : 0,
          .rows = rows,
          .columns = columns,
          .row_stride = axes >= 2 ? broadcast_stride(array, 2) : 0,
          .column_stride = axes >= 1 ? broadcast_stride(array, 1) : 0};
}

}  // namespace unmix
