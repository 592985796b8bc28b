#include "model/operator/source.h"

#include "core/read.h"
#include "core/refuse.h"
#include "simd/random.h"

namespace unmix {
namespace {

class SelectedRows final : public SourceOf<SelectedRows> {
 public:
  SelectedRows(SourcePointer all, std::vector<std::size_t> kept)
      : SourceOf(all->storage, kept.size(), all->signal_shape, all->is_complex),
        all_(std::move(all)),
        kept_(std::move(kept)) {}

  template <class T>
  MapPointer<T> make(std::size_t parts, double scale) const {
    return compose(make_selection<T>(kept_, all_->rows, parts), all_->map<T>(parts, scale));
  }

 private:
  SourcePointer all_;
  std::vector<std::size_t> kept_;
};

}  // namespace

OperatorSource::OperatorSource(Storage storage, std::size_t rows, const Shape& signal_shape,
                               bool is_complex)
    : storage(storage), rows(rows), signal_shape(signal_shape), is_complex(is_complex) {
  if (rows == 0 || columns() == 0)
    refuse("A has ", rows, " rows and ", columns(), " columns; it needs at least one of each");
}

double OperatorSource::norm() const {
  constexpr std::size_t kProbes = 8;
  const std::size_t parts = is_complex ? 2 : 1;
  const Rows<double> in(kProbes, rows * parts);
  const Rows<double> out(kProbes, columns() * parts);
  RandomStream random(0);
  for (double* probe : in.all())
    std::generate_n(probe, rows * parts, [&] { return random.bits() % 2 * 2.0 - 1; });
  double_map(parts, 1)->adjoint(in.all(), out.all());
  return Vector::Map(out[0], static_cast<Index>(kProbes * out.stride())).stableNorm() /
         std::sqrt(kProbes * parts);
}

SourcePointer select_rows(SourcePointer source, std::vector<std::size_t> kept) {
  return std::make_shared<SelectedRows>(std::move(source), std::move(kept));
}

VectorOf<std::complex<double>> complex_values(const ArrayView& array) {
  VectorOf<std::complex<double>> values(array.shape().elements());
  for (std::size_t row = 0; values.size() > 0 && row < row_count(array); ++row) {
    const Index first = static_cast<Index>(row) * array.shape().from_end(1);
    read_row(array, row, 2, 1, reinterpret_cast<double*>(&values[first]));
  }
  return values;
}

}  // namespace unmix
