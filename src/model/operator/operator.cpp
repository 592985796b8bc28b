// What an Operator does, whatever its kind.
#include <numeric>

#include "core/read.h"
#include "core/refuse.h"
#include "model/operator/operator_model.h"

namespace unmix {
namespace {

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

Operator::Operator(std::shared_ptr<const OperatorSource> source, std::optional<Basis> basis)
    : model_(std::make_shared<OperatorModel>(std::move(source), std::move(basis))) {}

Operator Operator::in_basis(const Basis& basis) const {
  Basis settled = basis;
  if (settled.shape.rank() == 0) settled.shape = model_->source->signal_shape;
  if (settled.shape.elements() != columns() || *std::ranges::min_element(settled.shape) < 1) {
    refuse("the basis has shape ", settled.shape, ", but A has ", columns(), " columns");
  }
  check_orthonormal(basis.wavelet_filter);
  if (!basis.wavelet_filter.empty() && settled.shape.rank() > 2) {
    refuse("the signal has shape ", settled.shape, "; wavelets take one or two dimensions");
  }
  return Operator(model_->source, std::move(settled));
}

std::size_t Operator::rows() const { return model_->rows(); }
std::size_t Operator::columns() const { return model_->columns(); }
bool Operator::is_complex() const { return model_->source->is_complex; }

std::vector<double> Operator::entries() const {
  const std::size_t parts = is_complex() ? 2 : 1;
  const Matrix real = model_->source->matrix(parts, 1);
  std::vector<double> result;
  result.reserve(rows() * columns() * parts);
  // In the real matrix, the first column of an entry's block holds its parts.
  for (std::size_t row = 0; row < rows(); ++row) {
    for (std::size_t column = 0; column < columns(); ++column) {
      for (std::size_t part = 0; part < parts; ++part) {
        result.push_back(
            real(static_cast<Index>(parts * row + part), static_cast<Index>(parts * column)));
      }
    }
  }
  return result;
}

std::vector<std::complex<double>> Operator::apply(const ArrayView& vectors, bool adjoint) const {
  const std::size_t in_size = adjoint ? rows() : columns();
  const std::size_t out_size = adjoint ? columns() : rows();
  if (vectors.rank() == 0 || vectors.shape().from_end(1) != static_cast<Index>(in_size)) {
    refuse("the vectors have shape ", vectors.shape(), "; it must be [..., ", in_size, "]");
  }
  const std::size_t parts = is_complex() || unmix::is_complex(vectors.type()) ? 2 : 1;
  const std::size_t count = row_count(vectors);
  const Rows<double> in(count, parts * in_size);
  const Rows<double> out(count, parts * out_size);
  for (std::size_t row = 0; row < count; ++row) read_row(vectors, row, parts, 1, in[row]);
  const LinearMap<double>& map = model_->unscaled(parts);
  adjoint ? map.adjoint(in.all(), out.all()) : map.forward(in.all(), out.all());
  std::vector<std::complex<double>> result(count * out_size);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t i = 0; i < out_size; ++i)
      result[row * out_size + i] = {out[row][i * parts], parts == 2 ? out[row][2 * i + 1] : 0};
  }
  return result;
}

}  // namespace unmix
