// Long tables, worked on a block at a time with a row for each variable and a sample a lane.
#pragma once

#include <bit>

#include "core/dense.h"
#include "core/scratch.h"
#include "simd/product.h"
#include "unmix/array.h"

namespace unmix {

/// Rows of `kSamples`, spaced so that they do not collide in the caches.
template <class T, std::size_t kSamples>
class SampleBlock {
 public:
  static constexpr std::size_t kStride = kSamples + 64 / sizeof(T);

  SampleBlock(T* values, T** list, std::size_t rows) : rows(list, rows) {
    for (std::size_t i = 0; i < rows; ++i) list[i] = values + i * kStride;
  }
  SampleBlock(Scratch& scratch, std::size_t rows)
      : SampleBlock(scratch.take<T>(rows * kStride), scratch.take<T*>(rows), rows) {}

  T* operator[](std::size_t row) const { return rows[row]; }
  Panels<T> panels(std::size_t samples) const { return {rows[0], rows.size(), samples, kStride}; }

  RowList<T> rows;
};

template <class T, Isa kIsa>
struct SampleKernels {
  static void load(const ArrayView& table, std::size_t first, std::size_t count, RowList<T> out);
  static void correlate(RowList<T> left, RowList<T> right, std::size_t count, bool lower_only,
                        double* sums);
  /// row = (row - mean) factor roots, over whole panels. Returns its sum, and that of its
  /// absolute values, each weighted by `roots` again.
  static std::pair<T, T> centre(std::span<T> row, T mean, T factor, const T* roots);
};

/// Copies `count` rows of a table [samples, variables] to a row for each real or imaginary part.
/// What follows them, up to a whole panel, repeats the last.
template <class T>
void load_samples(const ArrayView& table, std::size_t first, std::size_t count, RowList<T> out) {
  dispatch(active_isa(), [&](auto tag) { SampleKernels<T, tag>::load(table, first, count, out); });
}

/// Adds left right' over `count` samples to column-major `sums`. The rest of their last panel must
/// give products of 0.
template <class T>
void correlate(RowList<T> left, RowList<T> right, std::size_t count, double* sums,
               bool lower_only = false) {
  dispatch(active_isa(), [&](auto tag) {
    SampleKernels<T, tag>::correlate(left, right, count, lower_only, sums);
  });
}

/// The columns of a matrix, as rows for these kernels.
inline std::vector<double*> columns_of(Eigen::Ref<Matrix> matrix) {
  std::vector<double*> columns(matrix.cols());
  for (Index j = 0; j < matrix.cols(); ++j) columns[j] = &matrix(0, j);
  return columns;
}

/// A matrix as the left operand of `multiply`.
template <class T>
Rows<T> rows_of(const Matrix& matrix) {
  Rows<T> rows(matrix.rows(), matrix.cols());
  for (Index i = 0; i < matrix.rows(); ++i)
    VectorOf<T>::Map(rows[i], matrix.cols()) = matrix.row(i).cast<T>();
  return rows;
}

/// Sums `add(block, sum)` over blocks. The order of the additions does not depend on the threads.
template <class Sum, class Add>
Sum sum_over_blocks(std::size_t blocks, double operations_a_block, const Sum& zero, int threads,
                    const Add& add) {
  constexpr double kOperationsATask = 4e6;
  const auto worthwhile =
      static_cast<std::size_t>(static_cast<double>(blocks) * operations_a_block / kOperationsATask);
  const std::size_t tasks =
      std::clamp<std::size_t>(std::bit_floor(std::min(worthwhile, blocks)), 1, 16);
  std::vector<Sum> sums(tasks, zero);
  const auto task = [&](std::size_t index) {
    for (std::size_t block = index * blocks / tasks; block < (index + 1) * blocks / tasks;
         ++block) {
      add(block, sums[index]);
      if (block % 16 == 0) heartbeat();
    }
  };
  run_tasks(tasks, 0, {.threads = tasks == 1 ? 1 : threads}, std::cref(task));
  for (std::size_t index = 1; index < tasks; ++index) sums[0] += sums[index];
  return std::move(sums[0]);
}

}  // namespace unmix
