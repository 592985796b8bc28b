// Products of many vectors with one matrix. A vector's result has the same bits in any company.
#pragma once

#include <span>

#include "core/isa.h"
#include "core/padded.h"
#include "core/scratch.h"

namespace unmix {

template <class T>
using RowList = std::span<T* const>;

/// Uninitialised padded vectors.
template <class T>
RowList<T> take_rows(Scratch& scratch, std::size_t count, std::size_t size) {
  const std::size_t stride = padded<T>(size);
  T* const values = scratch.take<T>(count * stride);
  T** const list = scratch.take<T*>(count);
  for (std::size_t row = 0; row < count; ++row) list[row] = values + row * stride;
  return {list, count};
}

/// A depth x width matrix whose rows are padded to whole panels.
template <class T>
struct Panels {
  const T* data;
  std::size_t depth;
  std::size_t width;
  std::size_t row_step;
  std::size_t panel_step = kPanel<T>;
};

/// A matrix stored panel after panel, so that a product reads it in order.
template <class T>
class PackedMatrix {
 public:
  PackedMatrix() = default;
  PackedMatrix(std::size_t depth, std::size_t width)
      : depth_(depth), width_(width), values_(depth * padded<T>(width)) {}

  /// From `entry(k, j)`.
  template <class Entry>
  PackedMatrix(std::size_t depth, std::size_t width, const Entry& entry)
      : PackedMatrix(depth, width) {
    for (std::size_t first = 0; first < width; first += kPanel<T>) {
      const std::size_t count = std::min(kPanel<T>, width - first);
      for (std::size_t k = 0; k < depth; ++k) {
        T* row = &at(k, first);
        for (std::size_t j = 0; j < count; ++j) row[j] = static_cast<T>(entry(k, first + j));
      }
    }
  }

  T& at(std::size_t k, std::size_t j) {
    return values_.data()[(j / kPanel<T> * depth_ + k) * kPanel<T> + j % kPanel<T>];
  }
  Panels<T> panels() const { return {values_, depth_, width_, kPanel<T>, depth_ * kPanel<T>}; }

 private:
  std::size_t depth_ = 0;
  std::size_t width_ = 0;
  Padded<T> values_;
};

struct ProductOptions {
  std::size_t left_step = 1;  ///< Between the entries of a left vector
  bool accumulate = false;    ///< Add to the result
  bool maybe_sparse = false;  ///< Look for left vectors that are mostly zeros
  int threads = 1;
  bool may_be_coarse = false;  ///< For an adjoint: four digits of the result are enough
};

/// One term of `weighted_sum`.
template <class T>
struct Term {
  T weight;
  const T* vector;
};

template <class T, Isa kIsa>
struct ProductKernels {
  static void multiply(RowList<T> left, const Panels<T>& right, RowList<T> out,
                       const ProductOptions& options, std::size_t first, std::size_t end);
  static void weighted_sum(std::span<const Term<T>> terms, std::size_t size, T* out);
};

/// out[r] = left[r] right. It writes whole panels.
template <class T>
void multiply(std::type_identity_t<RowList<T>> left, const Panels<T>& right,
              std::type_identity_t<RowList<T>> out, const ProductOptions& options = {}) {
  const auto columns = [&](std::size_t first, std::size_t end) {
    dispatch(active_isa(), [&](auto tag) {
      ProductKernels<T, tag>::multiply(left, right, out, options, first, end);
    });
  };
  constexpr std::size_t kWorthSharing = std::size_t{1} << 20U;
  constexpr std::size_t kShare = 2 * kPanel<T>;
  if (options.threads == 1 || right.depth * right.width < kWorthSharing)
    return columns(0, right.width);
  const auto task = [&](std::size_t index) {
    columns(index * kShare, std::min(right.width, (index + 1) * kShare));
  };
  run_tasks(divide_up(right.width, kShare), 0, {.threads = options.threads}, std::cref(task));
}

/// A linear combination of vectors. It touches exactly `size` elements of each, and `out` must
/// overlap none of them.
template <class T>
void weighted_sum(std::span<const Term<T>> terms, std::size_t size, T* out) {
  dispatch(active_isa(), [&](auto tag) { ProductKernels<T, tag>::weighted_sum(terms, size, out); });
}

}  // namespace unmix
