// Checks and copies what an Operator is made from.
#include <bit>
#include <numbers>
#include <numeric>

#include "core/read.h"
#include "core/refuse.h"
#include "model/operator_model.h"

namespace unmix {
namespace {

using Source = OperatorModel::Source;
constexpr std::size_t kMostSparseEntries = std::size_t{1} << 28U;

template <class Kind>
std::shared_ptr<const OperatorModel> model_of(Kind source, std::size_t rows,
                                              const Shape& signal_shape, bool complex) {
  if (rows == 0 || signal_shape.elements() == 0) {
    refuse("A has ", rows, " rows and ", signal_shape.elements(),
           " columns; it needs at least one of each");
  }
  return std::make_shared<OperatorModel>(
      std::make_shared<Source>(std::in_place_type<Kind>, std::move(source)), rows, signal_shape,
      complex);
}

std::vector<std::complex<double>> complex_values(const ArrayView& array) {
  std::vector<std::complex<double>> values(array.shape().elements());
  for (std::size_t row = 0; !values.empty() && row < row_count(array); ++row) {
    read_row(array, row, 2, 1, reinterpret_cast<double*>(&values[row * array.shape().from_end(1)]));
  }
  return values;
}

/// Moves a centred position to where the FFT puts it, and gives the phase of the shifted origin.
std::complex<double> uncentre(const Shape& shape, std::size_t& position) {
  std::size_t moved = 0;
  std::size_t stride = shape.elements();
  double turns = 0;
  for (const std::size_t extent : shape) {
    stride /= extent;
    const std::size_t frequency = (position / stride % extent + extent - extent / 2) % extent;
    moved += frequency * stride;
    turns += static_cast<double>(frequency * (extent / 2) % extent) / static_cast<double>(extent);
  }
  position = moved;
  return std::polar(1.0, 2 * std::numbers::pi * turns);
}

void check_orthonormal(const std::vector<double>& filter) {
  bool orthonormal = filter.size() % 2 == 0;
  for (std::size_t shift = 0; shift < filter.size(); shift += 2) {
    const double overlap =
        std::inner_product(&filter[shift], filter.data() + filter.size(), filter.data(), 0.0);
    orthonormal = orthonormal && std::abs(overlap - (shift == 0 ? 1 : 0)) < 1e-6;
  }
  if (!orthonormal)
    refuse("the wavelet is not orthogonal; use one such as haar, db4, sym8 or coif2");
}

}  // namespace

Operator::Operator(const ArrayView& matrix) {
  if (matrix.rank() != 2) refuse("A has shape ", matrix.shape(), "; it must be a matrix [M, N]");
  const Index rows = matrix.shape()[0];
  const Index columns = matrix.shape()[1];
  const auto take = [&]<class E>(MatrixOf<E> transposed) {
    for (Index row = 0; columns > 0 && row < rows; ++row) {
      read_row(matrix, row, sizeof(E) / sizeof(double), 1,
               reinterpret_cast<double*>(&transposed(0, row)));
    }
    if (!transposed.allFinite()) refuse("A holds a NaN or an infinity");
    model_ = model_of<MatrixOf<E>>(transposed.transpose(), rows, {columns},
                                   unmix::is_complex(matrix.type()));
  };
  unmix::is_complex(matrix.type()) ? take(ComplexMatrix(columns, rows))
                                   : take(Matrix(columns, rows));
}

Operator::Operator(const SparseMatrix& matrix) {
  const auto& starts = matrix.row_starts;
  const std::size_t entries = matrix.column_of.size();
  if (std::max({entries, matrix.columns, starts.size()}) > kMostSparseEntries) {
    refuse("a sparse A may have at most ", kMostSparseEntries, " rows, columns and entries");
  }
  const auto in_range = [&](std::int64_t column) {
    return static_cast<std::size_t>(column) < matrix.columns;
  };
  if (starts.empty() || starts.front() != 0 || starts.back() != std::ssize(matrix.column_of) ||
      !std::ranges::is_sorted(starts) || !std::ranges::all_of(matrix.column_of, in_range) ||
      matrix.values.shape() != Shape(entries)) {
    refuse("the row starts, columns and values of the sparse A do not fit together");
  }
  model_ = model_of(SparseRows{matrix.columns,
                               {starts.begin(), starts.end()},
                               {matrix.column_of.begin(), matrix.column_of.end()},
                               complex_values(matrix.values)},
                    starts.size() - 1, {matrix.columns}, unmix::is_complex(matrix.values.type()));
}

Operator::Operator(const MatrixFree& functions) {
  if (!functions.forward || !functions.adjoint)
    refuse("A needs both a forward and an adjoint function");
  model_ = model_of(functions, functions.rows, {functions.columns}, functions.is_complex);
}

Operator::Operator(const Sampling& sampling) {
  const std::size_t elements = sampling.shape.elements();
  const bool is_fourier = sampling.transform == Transform::kFourier;
  if (sampling.shape.rank() == 0 || sampling.mask.size() != elements) {
    refuse("the mask has ", sampling.mask.size(), " entries and shape ", sampling.shape,
           "; it must be an array with one for each element of the signal");
  }
  if (sampling.transform == Transform::kHadamard && !std::has_single_bit(elements)) {
    refuse("the mask has shape ", sampling.shape, "; a Hadamard transform needs powers of two");
  }
  if (!is_fourier && (sampling.coils || sampling.centred))
    refuse("coils and centred apply only to Fourier samples");
  Samples samples{sampling.transform, sampling.shape, {}, {}, {}, sampling.function};
  for (std::size_t i = 0; i < elements; ++i) {
    if (sampling.mask[i] == 0) continue;
    samples.positions.push_back(i);
    if (sampling.centred)
      samples.phases.push_back(uncentre(sampling.shape, samples.positions.back()));
  }
  std::size_t rows = samples.positions.size();
  if (sampling.coils) {
    if (sampling.coils.rank() != 2 || sampling.coils.shape()[1] != static_cast<Index>(elements)) {
      refuse("coils has shape ", sampling.coils.shape(), "; it must be [coils, ", elements, "]");
    }
    samples.coils = complex_values(sampling.coils);
    rows *= sampling.coils.shape()[0];
  }
  model_ = model_of(std::move(samples), rows, sampling.shape, is_fourier);
}

Operator Operator::in_basis(const Basis& basis) const {
  Basis settled = basis;
  if (settled.shape.rank() == 0) settled.shape = model_->signal_shape;
  if (settled.shape.elements() != columns() || *std::ranges::min_element(settled.shape) < 1) {
    refuse("the basis has shape ", settled.shape, ", but A has ", columns(), " columns");
  }
  check_orthonormal(basis.wavelet_filter);
  if (!basis.wavelet_filter.empty() && settled.shape.rank() > 2) {
    refuse("the signal has shape ", settled.shape, "; wavelets take one or two dimensions");
  }
  Operator result;
  result.model_ = std::make_shared<OperatorModel>(model_->source, rows(), model_->signal_shape,
                                                  is_complex(), std::move(settled));
  return result;
}

std::size_t Operator::rows() const { return model_->rows; }
std::size_t Operator::columns() const { return model_->columns(); }
bool Operator::is_complex() const { return model_->is_complex; }

std::vector<std::complex<double>> Operator::apply(const ArrayView& vectors, bool adjoint) const {
  const std::size_t in_size = adjoint ? rows() : columns();
  const std::size_t out_size = adjoint ? columns() : rows();
  if (vectors.rank() == 0 || vectors.shape().from_end(1) != static_cast<Index>(in_size)) {
    refuse("the vectors have shape ", vectors.shape(), "; it must be [..., ", in_size, "]");
  }
  const std::size_t count = row_count(vectors);
  const Rows<double> in(count, 2 * in_size);
  const Rows<double> out(count, 2 * out_size);
  for (std::size_t row = 0; row < count; ++row) read_row(vectors, row, 2, 1, in[row]);
  const MapPointer<double> map = model_->source_map<double>(2, 1);
  adjoint ? map->adjoint(in.all(), out.all()) : map->forward(in.all(), out.all());
  std::vector<std::complex<double>> result(count * out_size);
  for (std::size_t row = 0; row < count; ++row) {
    std::copy_n(out[row], 2 * out_size, reinterpret_cast<double*>(&result[row * out_size]));
  }
  return result;
}

}  // namespace unmix
