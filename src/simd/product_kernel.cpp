// The product tile, compiled once for each instruction set.
#include <bit>

#include "core/scratch.h"
#include "simd/product.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

/// Six bundles of sums fill three quarters of the registers. That leaves room for a bundle of the
/// matrix and a broadcast, and loads under half a vector for each multiply-add.
constexpr std::size_t kTileRows = 6;
/// A panel this deep stays in the second-level cache beside the vectors.
constexpr std::size_t kDepthBlock = 512;

template <class T>
HWY_INLINE Wide<T> add_product(const Wide<T>& row, Lane<T> weight, const Wide<T>& sum) {
  return mul_add(row, weight, sum);
}

/// A word holds two 16-bit integers, and both of their products are added.
HWY_INLINE Wide<std::int32_t> add_product(const Wide<std::int32_t>& row, Lane<std::int32_t> weight,
                                          Wide<std::int32_t> sum) {
  const Lane<std::int32_t>::Tag words;
  const hn::Repartition<std::int16_t, decltype(words)> halves;
  UNMIX_FOR(i, 0, kBundled) {
    auto odd = hn::Zero(words);
    const auto even =
        hn::ReorderWidenMulAccumulate(words, hn::BitCast(halves, row.part[i].raw),
                                      hn::BitCast(halves, weight.raw), hn::Zero(words), odd);
    sum.part[i] += hn::RearrangeToOddPlusEven(even, odd);
  }
  return sum;
}

template <class T>
HWY_INLINE const T* column_start(const Panels<T>& matrix, std::size_t column) {
  return matrix.data + column / kPanel<T> * matrix.panel_step + column % kPanel<T>;
}

template <class T>
struct TileWork {
  Panels<T> right;
  std::size_t left_step;
  std::size_t first_k;
  std::size_t end_k;
  Stretch<T, Wide<T>> columns;
  bool accumulate;
};

template <std::size_t kRows, class T>
HWY_NOINLINE void tile(T* const* left, T* const* out, std::size_t rows, const TileWork<T>& work) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile<kRows - 1>(left, out, rows, work);
  }
  const T* from[kRows];
  UNMIX_FOR(r, 0, kRows) from[r] = left[r];
  const std::size_t end = work.end_k * work.left_step;
  for (const auto at : work.columns) {
    Wide<T> sum[kRows];
    UNMIX_FOR(r, 0, kRows) sum[r] = work.accumulate ? at(out[r]) : Wide<T>(0);
    const T* right = column_start(work.right, at.offset) + work.first_k * work.right.row_step;
    for (std::size_t k = work.first_k * work.left_step; k != end;
         k += work.left_step, right += work.right.row_step) {
      const Wide<T> row = sweep<T>(0)(right);
      UNMIX_FOR(r, 0, kRows) sum[r] = add_product(row, Lane<T>(from[r][k]), sum[r]);
    }
    UNMIX_FOR(r, 0, kRows) at.put(out[r], sum[r]);
  }
}

/// A lone vector has no other to hide the latency of a multiply-add, so it takes a whole panel.
constexpr std::size_t kBundlesAPanel = kPanel<float> / kElements<Wide<float>>;

/// Highway's Compress would do this, but before AVX-512 it copies a table on every call.
template <class T>
std::size_t find_non_zeros(const T* vector, std::size_t size, std::size_t* positions) {
  std::size_t count = 0;
  for (std::size_t first = 0; first < size; first += kPanel<T>) {
    std::uint64_t found = 0;
    for (const auto at : sweep<T, Lane<T>>(std::min(kPanel<T>, size - first), first)) {
      std::uint64_t bits = 0;
      hn::StoreMaskBits(typename Lane<T>::Tag{}, (!equal(at.only(at(vector)), 0)).raw,
                        reinterpret_cast<std::uint8_t*>(&bits));
      found |= bits << (at.offset - first);
    }
    for (; found != 0; found &= found - 1) positions[count++] = first + std::countr_zero(found);
  }
  return count;
}

template <std::size_t kBundles, class T>
void sum_rows(const T* left, std::span<const std::size_t> used, const T* rows, std::size_t row_step,
              std::size_t width, T* out) {
  constexpr std::size_t kStep = kElements<Wide<T>>;
  if constexpr (kBundles > 1) {
    if (width <= (kBundles - 1) * kStep)
      return sum_rows<kBundles - 1>(left, used, rows, row_step, width, out);
  }
  Wide<T> sum[kBundles];
  UNMIX_FOR(b, 0, kBundles) sum[b] = 0;
  for (const std::size_t k : used) {
    const T* const row = rows + k * row_step;
    const Lane<T> weight = left[k];
    UNMIX_FOR(b, 0, kBundles) sum[b] = add_product(sweep<T>(0)(row + b * kStep), weight, sum[b]);
  }
  UNMIX_FOR(b, 0, kBundles) sweep<T>(0).put(out + b * kStep, sum[b]);
}

template <class T>
struct SparseVector {
  const T* values;
  std::span<const std::size_t> used;
  T* out;
};

/// Skips the zeros of each vector, which changes no bit. A panel serves all the vectors in turn,
/// while it is in cache.
template <class T>
void multiply_sparse(std::span<const SparseVector<T>> left, const Panels<T>& right,
                     std::size_t first, std::size_t end) {
  for (std::size_t column = first; column < end; column += kPanel<T>) {
    for (const SparseVector<T>& vector : left) {
      sum_rows<kBundlesAPanel>(vector.values, vector.used, column_start(right, column),
                               right.row_step, end - column, vector.out + column);
    }
  }
}

template <class T>
void multiply_dense(RowList<T> left, const Panels<T>& right, RowList<T> out,
                    const ProductOptions& options, std::size_t first, std::size_t end) {
  // A tile runs along as many columns as stay in the first-level cache, which spreads the cost of
  // a call over more work where the matrix is shallow.
  constexpr std::size_t kCached = 16384 / sizeof(T);
  const std::size_t at_once = round_up(kCached / (right.depth + 16) + 1, kElements<Wide<T>>);
  for (std::size_t k = 0; k == 0 || k < right.depth; k += kDepthBlock) {
    for (std::size_t column = first; column < end; column += at_once) {
      const TileWork<T> work{.right = right,
                             .left_step = options.left_step,
                             .first_k = k,
                             .end_k = std::min(right.depth, k + kDepthBlock),
                             .columns = sweep<T>(std::min(at_once, end - column), column),
                             .accumulate = options.accumulate || k > 0};
      for (std::size_t row = 0; row < left.size(); row += kTileRows) {
        tile<kTileRows>(&left[row], &out[row], left.size() - row, work);
      }
    }
  }
}

template <class T>
void multiply_columns(RowList<T> left, const Panels<T>& right, RowList<T> out,
                      const ProductOptions& options, std::size_t first, std::size_t end) {
  const bool alone = left.size() == 1 && options.left_step == 1 && !options.accumulate;
  if (!options.maybe_sparse && !alone) return multiply_dense(left, right, out, options, first, end);
  Scratch scratch;
  T** const dense_left = scratch.take<T*>(left.size());
  T** const dense_out = scratch.take<T*>(left.size());
  auto* const sparse = scratch.take<SparseVector<T>>(left.size());
  // Each entry used costs a load from the second-level cache, which pays only if few are.
  const std::size_t most = alone ? right.depth : right.depth / 3;
  auto* used = scratch.take<std::size_t>(left.size() * most + right.depth);
  std::size_t dense_count = 0;
  for (std::size_t row = 0; row < left.size(); ++row) {
    if (const std::size_t count = find_non_zeros(left[row], right.depth, used); count <= most) {
      sparse[row - dense_count] = {left[row], {used, count}, out[row]};
      used += count;
    } else {
      dense_left[dense_count] = left[row];
      dense_out[dense_count++] = out[row];
    }
  }
  multiply_sparse<T>({sparse, left.size() - dense_count}, right, first, end);
  multiply_dense<T>({dense_left, dense_count}, right, {dense_out, dense_count}, options, first,
                    end);
}

template <class V, class T>
void sum_terms(std::span<const Term<T>> terms, std::size_t size, T* out) {
  for (std::size_t next = 0; next < size; next += kElements<V>) {
    const Stretch<T, V> at{std::min(next, size - kElements<V>), size};  // The last one overlaps
    V sum = 0;
    for (const Term<T>& term : terms) sum = mul_add(at(term.vector), Lane<T>(term.weight), sum);
    at.put(out, sum);
  }
}

template <class T>
void sum_terms_of_any_size(std::span<const Term<T>> terms, std::size_t size, T* out) {
  if (size >= kElements<Wide<T>>) return sum_terms<Wide<T>>(terms, size, out);
  if (size >= Lane<T>::kWidth) return sum_terms<Lane<T>>(terms, size, out);
  for (std::size_t i = 0; i < size; ++i) {
    out[i] = 0;
    for (const Term<T>& term : terms) out[i] += term.weight * term.vector[i];
  }
}

UNMIX_KERNEL_END

namespace unmix {

template <class T, Isa kIsa>
void ProductKernels<T, kIsa>::multiply(RowList<T> left, const Panels<T>& right, RowList<T> out,
                                       const ProductOptions& options, std::size_t first,
                                       std::size_t end) {
  HWY_NAMESPACE::multiply_columns(left, right, out, options, first, end);
}

template <class T, Isa kIsa>
void ProductKernels<T, kIsa>::weighted_sum(std::span<const Term<T>> terms, std::size_t size,
                                           T* out) {
  HWY_NAMESPACE::sum_terms_of_any_size(terms, size, out);
}

template void ProductKernels<std::int32_t, HWY_NAMESPACE::kIsa>::multiply(
    RowList<std::int32_t>, const Panels<std::int32_t>&, RowList<std::int32_t>,
    const ProductOptions&, std::size_t, std::size_t);
template struct ProductKernels<float, HWY_NAMESPACE::kIsa>;
template struct ProductKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
