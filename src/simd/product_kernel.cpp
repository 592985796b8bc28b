// The product tile, compiled once for each instruction set.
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
struct TileWork {
  const T* right;  ///< At the first row and column in use
  std::size_t right_step;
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
  Wide<T> sum[kRows];
  const T* from[kRows];
  UNMIX_FOR(r, 0, kRows) {
    sum[r] = work.accumulate ? work.columns(out[r]) : Wide<T>(0);
    from[r] = left[r];
  }
  const T* right = work.right;
  const std::size_t end = work.end_k * work.left_step;
  for (std::size_t k = work.first_k * work.left_step; k != end;
       k += work.left_step, right += work.right_step) {
    const Wide<T> row = sweep<T>(0)(right);
    UNMIX_FOR(r, 0, kRows) sum[r] = mul_add(row, Lane<T>(from[r][k]), sum[r]);
  }
  UNMIX_FOR(r, 0, kRows) work.columns.put(out[r], sum[r]);
}

template <class T>
HWY_INLINE const T* column_start(const Panels<T>& matrix, std::size_t column) {
  return matrix.data + column / kPanel<T> * matrix.panel_step + column % kPanel<T>;
}

/// Skips the zeros of a vector, which changes no bit. Each entry used costs a load from the
/// second-level cache, so this declines unless few are.
template <class T>
bool multiply_sparse(const T* left, const Panels<T>& right, T* out, std::size_t most,
                     std::size_t first, std::size_t end) {
  Scratch scratch;
  auto* used = scratch.take<hwy::MakeSigned<T>>(padded<T>(right.depth) + Lane<T>::kWidth);
  const hn::RebindToSigned<typename Lane<T>::Tag> integers;
  auto positions = hn::Iota(integers, 0);
  std::size_t count = 0;
  for (const auto at : sweep<T, Lane<T>>(right.depth)) {
    const auto non_zero = hn::RebindMask(integers, (!equal(at.only(at(left)), 0)).raw);
    hn::StoreU(hn::Compress(positions, non_zero), integers, used + count);
    count += hn::CountTrue(integers, non_zero);
    positions = hn::Add(positions, hn::Set(integers, Lane<T>::kWidth));
  }
  if (count > most) return false;
  for (const auto at : sweep<T>(end - first, first)) {
    const T* columns = column_start(right, at.offset);
    Wide<T> sum = 0;
    for (std::size_t i = 0; i < count; ++i) {
      sum = mul_add(sweep<T>(0)(columns + used[i] * right.row_step), Lane<T>(left[used[i]]), sum);
    }
    at.put(out, sum);
  }
  return true;
}

template <class T>
void multiply_dense(RowList<T> left, const Panels<T>& right, RowList<T> out,
                    const ProductOptions& options, std::size_t first, std::size_t end) {
  for (std::size_t k = 0; k == 0 || k < right.depth; k += kDepthBlock) {
    for (const auto at : sweep<T>(end - first, first)) {
      const TileWork<T> work{.right = column_start(right, at.offset) + k * right.row_step,
                             .right_step = right.row_step,
                             .left_step = options.left_step,
                             .first_k = k,
                             .end_k = std::min(right.depth, k + kDepthBlock),
                             .columns = at,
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
  if (!options.maybe_sparse) return multiply_dense(left, right, out, options, first, end);
  Scratch scratch;
  T** const dense_left = scratch.take<T*>(left.size());
  T** const dense_out = scratch.take<T*>(left.size());
  const std::size_t most = left.size() == 1 ? right.depth * 3 / 4 : right.depth / 3;
  std::size_t count = 0;
  for (std::size_t row = 0; row < left.size(); ++row) {
    if (multiply_sparse(left[row], right, out[row], most, first, end)) continue;
    dense_left[count] = left[row];
    dense_out[count++] = out[row];
  }
  multiply_dense<T>({dense_left, count}, right, {dense_out, count}, options, first, end);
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

template struct ProductKernels<float, HWY_NAMESPACE::kIsa>;
template struct ProductKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
