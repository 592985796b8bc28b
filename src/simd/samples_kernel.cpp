#include "simd/load_lanes.h"
#include "simd/samples.h"
#include "simd/square.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class Source, class T>
void load_columns(const ArrayView& table, std::size_t first, std::size_t count, RowList<T> out) {
  for (std::size_t j = 0; j < out.size(); ++j) {
    const auto* column =
        reinterpret_cast<const Source*>(table.data() +
                                        static_cast<std::ptrdiff_t>(j) * table.byte_strides()[1]) +
        first;
    std::copy_n(column, count, out[j]);
    std::fill(out[j] + count, out[j] + padded<T>(count), static_cast<T>(column[count - 1]));
  }
}

/// A full transposition would waste most of its work on two to four variables.
template <class T>
void load_narrow(const T* values, std::size_t count, RowList<T> out) {
  using V = Lane<T>;
  const typename V::Tag tag;
  for (std::size_t next = 0; next < count; next += V::kWidth, values += V::kWidth * out.size()) {
    typename V::Raw a = hn::Zero(tag), b = a, c = a, d = a;
    if (out.size() == 2) hn::LoadInterleaved2(tag, values, a, b);
    if (out.size() == 3) hn::LoadInterleaved3(tag, values, a, b, c);
    if (out.size() == 4) hn::LoadInterleaved4(tag, values, a, b, c, d);
    V(a).store(out[0] + next);
    V(b).store(out[1] + next);
    if (out.size() > 2) V(c).store(out[2] + next);
    if (out.size() > 3) V(d).store(out[3] + next);
  }
}

template <class T>
void load_table(const ArrayView& table, std::size_t first, std::size_t count, RowList<T> out) {
  using V = Lane<T>;
  const std::ptrdiff_t stride = table.byte_strides()[0];
  if (!is_complex(table.type()) && stride == element_bytes(table.type())) {
    return is_single(table.type()) ? load_columns<float>(table, first, count, out)
                                   : load_columns<double>(table, first, count, out);
  }
  if (table.type() == kElementType<T> && table.byte_strides()[1] == sizeof(T) &&
      stride == static_cast<std::ptrdiff_t>(out.size() * sizeof(T)) && count % kPanel<T> == 0) {
    const T* const values = reinterpret_cast<const T*>(table.data()) + first * out.size();
    if (out.size() >= 2 && out.size() <= 4) return load_narrow(values, count, out);
  }
  Scratch scratch;
  V* const values = scratch.take<V>(out.size());
  const MatrixLayout layout = matrix_layout(table, 1, 1, table.shape()[1]);
  for (std::size_t next = 0; next < padded<T>(count); next += V::kWidth) {
    std::ptrdiff_t offsets[V::kWidth];
    UNMIX_FOR(lane, 0, V::kWidth)
      offsets[lane] =
          static_cast<std::ptrdiff_t>(first + std::min(next + lane, count - 1)) * stride;
    is_complex(table.type()) ? load_lanes(layout, {offsets}, reinterpret_cast<Complex<V>*>(values))
                             : load_lanes(layout, {offsets}, values);
    for (std::size_t j = 0; j < out.size(); ++j) values[j].store(out[j] + next);
  }
}

/// The sum of the blocks of a register.
template <class Tag>
HWY_INLINE auto fold_blocks(Tag, hn::Vec<Tag> value) {
  if constexpr (hn::MaxLanes(Tag{}) * sizeof(hn::TFromD<Tag>) == 16) {
    return value;
  } else {
    const hn::Half<Tag> half;
    return fold_blocks(half, hn::Add(hn::LowerHalf(half, value), hn::UpperHalf(half, value)));
  }
}

/// Sums fill three quarters of the registers, which leaves room for a row of the operands.
constexpr std::size_t kTileRows = 4;
constexpr std::size_t kTileColumns = 3 * kVectorRegisters / 4 / kTileRows;

/// Dot products of up to `kColumns` rows of `right` with the rows of `left`, summed lane by lane.
/// Transposing the sums then adds up each one's lanes. `step` parts the columns of `sums`.
template <std::size_t kColumns, class T>
HWY_NOINLINE void correlate_columns(RowList<T> left, RowList<T> right, std::size_t count,
                                    std::size_t step, double* sums) {
  if constexpr (kColumns > 1) {
    if (right.size() < kColumns)
      return correlate_columns<kColumns - 1>(left, right, count, step, sums);
  }
  using V = Lane<T>;
  for (std::size_t i = 0; i < left.size(); i += kTileRows) {
    const T* a[kTileRows];
    V tile[kColumns][kTileRows];
    UNMIX_FOR(r, 0, kTileRows) a[r] = left[std::min(i + r, left.size() - 1)];
    UNMIX_FOR(n, 0, kTileRows * kColumns) tile[n / kTileRows][n % kTileRows] = 0;
    for (const auto at : sweep<T, V>(count)) {
      V b[kColumns];
      UNMIX_FOR(c, 0, kColumns) b[c] = at(right[c]);
      UNMIX_FOR(r, 0, kTileRows) {
        const V value = at(a[r]);
        UNMIX_FOR(c, 0, kColumns) tile[c][r] = mul_add(value, b[c], tile[c][r]);
      }
    }
    UNMIX_FOR(c, 0, kColumns) {
      T totals[kTileRows];
      UNMIX_FOR(group, 0, kTileRows / kBlock<V>) {
        V square[kBlock<V>];
        UNMIX_FOR(n, 0, kBlock<V>) square[n] = tile[c][group * kBlock<V> + n];
        transpose_blocks(square);
        UNMIX_FOR(n, 1, kBlock<V>) square[0] += square[n];
        hn::StoreU(fold_blocks(typename V::Tag{}, square[0].raw), hn::Full128<T>{},
                   totals + group * kBlock<V>);
      }
      UNMIX_FOR(r, 0, kTileRows) {
        if (i + r < left.size()) sums[c * step + i + r] += totals[r];
      }
    }
  }
}

template <class T>
void correlate_rows(RowList<T> left, RowList<T> right, std::size_t count, bool lower_only,
                    double* sums) {
  // A lone row's sums lie the same either way round, and fill more of a tile as a column.
  if (left.size() == 1) std::swap(left, right);
  for (std::size_t j = 0; j < right.size(); j += kTileColumns) {
    const std::size_t first = lower_only ? j : 0;
    correlate_columns<kTileColumns>(left.subspan(first), right.subspan(j), count, left.size(),
                                    sums + j * left.size() + first);
  }
}

template <class T>
std::pair<T, T> centre_row(std::span<T> row, T mean, T factor, const T* roots) {
  Wide<T> sum = 0, size = 0;
  for (const auto at : sweep<T>(row.size())) {
    const Wide<T> value = (at(row.data()) - mean) * factor * at(roots);
    at.put(row.data(), value);
    sum = mul_add(value, at(roots), sum);
    size = mul_add(abs(value), at(roots), size);
  }
  return {total(sum), total(size)};
}

UNMIX_KERNEL_END

namespace unmix {

template <class T, Isa kIsa>
void SampleKernels<T, kIsa>::load(const ArrayView& table, std::size_t first, std::size_t count,
                                  RowList<T> out) {
  HWY_NAMESPACE::load_table(table, first, count, out);
}

template <class T, Isa kIsa>
void SampleKernels<T, kIsa>::correlate(RowList<T> left, RowList<T> right, std::size_t count,
                                       bool lower_only, double* sums) {
  HWY_NAMESPACE::correlate_rows(left, right, count, lower_only, sums);
}

template <class T, Isa kIsa>
std::pair<T, T> SampleKernels<T, kIsa>::centre(std::span<T> row, T mean, T factor, const T* roots) {
  return HWY_NAMESPACE::centre_row(row, mean, factor, roots);
}

template struct SampleKernels<float, HWY_NAMESPACE::kIsa>;
template struct SampleKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
