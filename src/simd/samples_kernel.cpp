#include "simd/load_lanes.h"
#include "simd/samples.h"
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

/// A tile of dot products, summed lane by lane. Transposing the sums then adds up each one's lanes.
template <std::size_t kRows, class T>
void correlate_rows(RowList<T> left, RowList<T> right, std::size_t count, bool lower_only,
                    double* sums) {
  using V = Lane<T>;
  constexpr std::size_t kColumns = kVectorRegisters / 2 / kRows;
  for (std::size_t j = 0; j < right.size(); j += kColumns) {
    for (std::size_t i = lower_only ? j : 0; i < left.size(); i += kRows) {
      const T* a[kRows];
      const T* b[kColumns];
      V tile[kRows * kColumns];
      UNMIX_FOR(r, 0, kRows) a[r] = left[std::min(i + r, left.size() - 1)];
      UNMIX_FOR(c, 0, kColumns) b[c] = right[std::min(j + c, right.size() - 1)];
      UNMIX_FOR(n, 0, kRows * kColumns) tile[n] = 0;
      for (const auto at : sweep<T, V>(count)) {
        UNMIX_FOR(c, 0, kColumns)
          UNMIX_FOR(r, 0, kRows)
            tile[c * kRows + r] = mul_add(at(a[r]), at(b[c]), tile[c * kRows + r]);
      }
      T totals[kRows * kColumns];
      UNMIX_FOR(group, 0, kRows * kColumns / V::kWidth) {
        V square[V::kWidth];
        UNMIX_FOR(n, 0, V::kWidth) square[n] = tile[group * V::kWidth + n];
        transpose(square);
        UNMIX_FOR(n, 1, V::kWidth) square[0] += square[n];
        square[0].store(totals + group * V::kWidth);
      }
      UNMIX_FOR(c, 0, kColumns)
        UNMIX_FOR(r, 0, kRows) {
          if (i + r < left.size() && j + c < right.size())
            sums[(j + c) * left.size() + i + r] += totals[c * kRows + r];
        }
    }
  }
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
  using namespace HWY_NAMESPACE;
  (left.size() == 1
       ? correlate_rows<1, T>
       : correlate_rows<kVectorRegisters / 8, T>)(left, right, count, lower_only, sums);
}

template struct SampleKernels<float, HWY_NAMESPACE::kIsa>;
template struct SampleKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
