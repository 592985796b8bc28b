#include "model/operator_model.h"

#include <numeric>

#include "core/refuse.h"
#include "model/spectral_form.h"
#include "model/twin_columns.h"
#include "simd/random.h"

namespace unmix {
namespace {

/// Beyond these a factorisation costs more than conjugate gradients save.
constexpr std::size_t kMostRowsFactorised = 2048;
constexpr std::size_t kMostEntriesProbed = std::size_t{1} << 22U;

Matrix real_matrix(const OperatorModel::Source& source, std::size_t parts) {
  if (const auto* complex = std::get_if<ComplexMatrix>(&source)) return as_real(*complex);
  const auto& real = std::get<Matrix>(source);
  return parts == 1 ? real : as_real(ComplexMatrix(real.cast<std::complex<double>>()));
}

bool is_dense(const OperatorModel::Source& source) {
  return std::holds_alternative<Matrix>(source) || std::holds_alternative<ComplexMatrix>(source);
}

double norm_of(const std::vector<std::complex<double>>& values) {
  return VectorOf<std::complex<double>>::Map(values.data(), std::ssize(values)).stableNorm();
}

/// Estimates the Frobenius norm from a few random vectors.
double probe_norm(const LinearMap<double>& map) {
  constexpr std::size_t kProbes = 8;
  const Rows<double> in(kProbes, map.rows);
  const Rows<double> out(kProbes, map.columns);
  RandomStream random(0);
  for (double* probe : in.all())
    std::generate_n(probe, map.rows, [&] { return random.bits() % 2 * 2.0 - 1; });
  map.adjoint(in.all(), out.all());
  return Vector::Map(out[0], static_cast<Index>(kProbes * out.stride())).stableNorm() /
         std::sqrt(kProbes);
}

}  // namespace

double OperatorModel::gain() const {
  return gain_.get([&] {
    const std::size_t parts = is_complex ? 2 : 1;
    const double norm = std::visit(
        [&]<class Kind>(const Kind& a) -> double {
          if constexpr (std::is_same_v<Kind, SparseRows>) {
            return norm_of(a.values);
          } else if constexpr (std::is_same_v<Kind, MatrixFree>) {
            return probe_norm(*source_map<double>(parts, 1)) / std::sqrt(parts);
          } else if constexpr (std::is_same_v<Kind, Samples>) {
            return std::sqrt(a.positions.size()) *
                   (a.coils.empty() ? 1 : norm_of(a.coils) / std::sqrt(columns()));
          } else {
            return VectorOf<typename Kind::Scalar>::Map(a.data(), a.size()).stableNorm();
          }
        },
        *source);
    if (!std::isfinite(norm)) refuse("A holds or gives a NaN or an infinity");
    if (norm == 0) refuse("A is all zeros, so y says nothing of x");
    if (norm < 1e-290) refuse("A has a norm of ", norm, ", which is too small to divide by");
    return norm / std::sqrt(columns());
  });
}

template <class T>
MapPointer<T> OperatorModel::source_map(std::size_t parts, double scale) const {
  return std::visit(
      [&]<class Kind>(const Kind& a) {
        if constexpr (std::is_base_of_v<Eigen::EigenBase<Kind>, Kind>) {
          return make_map<T>(real_matrix(*source, parts), scale);
        } else {
          return make_map<T>(a, parts, scale);
        }
      },
      *source);
}

template <class T>
const PlainForm<T>& OperatorModel::plain(std::size_t parts) const {
  return forms<T>(parts).plain.get([&] {
    PlainForm<T> form{source_map<T>(parts, 1 / gain()), nullptr, gain()};
    if (basis) {
      form.synthesis = make_synthesis<T>(*basis, parts);
      form.map = compose(form.map, form.synthesis);
    }
    return form;
  });
}

std::optional<Vector> OperatorModel::column_norms(std::size_t parts) const {
  const auto* sparse = std::get_if<SparseRows>(source.get());
  if (basis || (sparse == nullptr && !is_dense(*source))) return std::nullopt;
  if (sparse == nullptr) return plain_matrix(parts).colwise().norm();
  Matrix energies = Matrix::Zero(static_cast<Index>(parts), static_cast<Index>(columns()));
  const double scale = 1 / gain();
  for (std::size_t entry = 0; entry < sparse->values.size(); ++entry) {
    energies.col(sparse->column_of[entry]).array() += std::norm(sparse->values[entry] * scale);
  }
  return energies.reshaped().cwiseSqrt();
}

Matrix OperatorModel::plain_matrix(std::size_t parts) const {
  if (is_dense(*source) && !basis) return real_matrix(*source, parts) / gain();
  return probe_matrix(*plain<double>(parts).map);
}

const Matrix& OperatorModel::matrix(std::size_t parts) const {
  return matrix_[parts - 1].get([&] { return plain_matrix(parts); });
}

template <class T>
const Spectrum& OperatorModel::spectrum(std::size_t parts) const {
  return forms<T>(parts).spectrum.get([&] { return lanczos_spectrum(*plain<T>(parts).map); });
}

template <class T>
bool OperatorModel::has_twins(std::size_t parts) const {
  return forms<T>(parts).has_twins.get(
      [&] { return has_twin_columns(*plain<T>(parts).map, parts); });
}

template <class T>
const SpectralForm<T>& OperatorModel::spectral(std::size_t parts) const {
  return forms<T>(parts).spectral.get([&] {
    const bool factorises =
        std::min(rows, columns()) <= kMostRowsFactorised &&
        (is_dense(*source) ||
         (rows * columns() <= kMostEntriesProbed &&
          (std::holds_alternative<SparseRows>(*source) || !spectrum<T>(parts).is_flat())));
    if (factorises) return factorised_form<T>(plain_matrix(parts), parts);
    const std::optional<Vector> norms = column_norms(parts);
    return norms ? equilibrated_form(plain<T>(parts).map, *norms)
                 : unfactorised_form(plain<T>(parts).map, spectrum<T>(parts));
  });
}

#define UNMIX_INSTANTIATE(T)                                                   \
  template MapPointer<T> OperatorModel::source_map(std::size_t, double) const; \
  template const PlainForm<T>& OperatorModel::plain(std::size_t) const;        \
  template const Spectrum& OperatorModel::spectrum<T>(std::size_t) const;      \
  template bool OperatorModel::has_twins<T>(std::size_t) const;                \
  template const SpectralForm<T>& OperatorModel::spectral(std::size_t) const;
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)

}  // namespace unmix
