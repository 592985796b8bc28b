#include "model/spectral_form.h"

#include <numeric>
#include <utility>

#include "simd/random.h"

namespace unmix {
namespace {

/// Orthonormal columns that span the range of `a`. The eigenvectors of the smaller Gram matrix
/// cost a third of an SVD, and what error they have only leaves the rows slightly oblique.
template <class E>
MatrixOf<E> left_singular_vectors(const MatrixOf<E>& a) {
  if (a.rows() <= a.cols()) return Eigenpairs<E>(outer(a, a)).vectors;
  const Eigenpairs<E> right(inner(a, a));
  const Index rank = (right.values.array() > 1e-12 * right.values.maxCoeff()).count();
  MatrixOf<E> left = product<E>(a, right.vectors.rightCols(rank));
  left.colwise().normalize();
  return left;
}

/// One variance cannot describe unknowns that are measured with very different gains.
std::optional<Vector> scales_for(const Vector& norms, std::size_t rows) {
  constexpr double kTolerableSpread = 2;
  // Random columns of few rows vary in length by chance, and lose nothing by staying so.
  const double chance = std::exp(6 / std::sqrt(rows));
  if (norms.maxCoeff() < std::max(kTolerableSpread, chance) * norms.minCoeff()) return std::nullopt;
  return (norms.array() > 0).select(norms, kZeroColumnScale);
}

template <class T>
Padded<T> padded_copy(const Vector& values) {
  Padded<T> copy(values.size());
  std::copy(values.begin(), values.end(), copy.data());
  return copy;
}

}  // namespace

bool Spectrum::suits_amp(std::size_t rows, std::size_t columns) const {
  double first = 0;
  double second = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    first += counts[i] * values[i];
    second += counts[i] * values[i] * values[i];
  }
  const auto m = static_cast<double>(rows);
  const auto n = static_cast<double>(columns);
  const double marchenko_pastur = 1 / m + 1 / n;
  return second / (first * first) < (1.15 + 2 / std::sqrt(std::min(m, n))) * marchenko_pastur;
}

template <class T>
Spectrum lanczos_spectrum(const LinearMap<T>& map) {
  constexpr Index kMostSteps = 30;
  const std::size_t probes = std::clamp<std::size_t>(16384 / map.rows, 1, 4);
  const auto size = static_cast<Index>(map.rows);
  Spectrum spectrum;
  RandomStream random(0);
  for (std::size_t probe = 0; probe < probes; ++probe) {
    const Rows<T> vectors(3, map.rows);
    const Rows<T> between(1, map.columns);
    T* previous = vectors[0];
    T* current = vectors[1];
    T* next = vectors[2];
    const auto view = [&](T* values) { return VectorOf<T>::Map(values, size); };
    random.fill_normal(current, map.rows);
    view(current).normalize();
    Matrix tridiagonal = Matrix::Zero(kMostSteps + 1, kMostSteps + 1);
    Index steps = 0;
    for (T beta = 0; steps < std::min(kMostSteps, size);) {
      heartbeat();
      map.adjoint({&current, 1}, between.all());
      map.forward(between.all(), {&next, 1});
      const T alpha = view(next).dot(view(current));
      view(next) -= alpha * view(current) + beta * view(previous);
      beta = view(next).norm();
      tridiagonal(steps, steps) = alpha;
      tridiagonal(steps + 1, steps) = beta;
      ++steps;
      if (!(beta > 1e-3 * tridiagonal(0, 0))) break;
      view(next) /= beta;
      previous = std::exchange(current, std::exchange(next, previous));
    }
    const Eigenpairs<double> nodes(tridiagonal.topLeftCorner(steps, steps));
    for (Index i = 0; i < steps; ++i) {
      spectrum.values.push_back(std::max(nodes.values[i], 0.0));
      spectrum.counts.push_back(std::pow(nodes.vectors(0, i), 2) * static_cast<double>(map.rows) /
                                static_cast<double>(probes));
    }
  }
  return spectrum;
}

Factorisation factorise(const Matrix& matrix, std::size_t parts) {
  const auto of = []<class E>(const MatrixOf<E>& a) -> Factorisation {
    const MatrixOf<E> left = left_singular_vectors(a);
    return {as_real(inner(left, a)), as_real(MatrixOf<E>(left.adjoint()))};
  };
  return parts == 2 ? of(as_complex(matrix)) : of(matrix);
}

template <class T>
SpectralForm<T> factorised_form(Matrix matrix, std::size_t parts) {
  SpectralForm<T> form;
  if (const auto scales = scales_for(matrix.colwise().norm(), matrix.rows())) {
    matrix *= scales->cwiseInverse().asDiagonal();
    form.column_scale = padded_copy<T>(*scales);
  }
  const auto [rows, rotation] = factorise(matrix, parts);
  form.map = make_map<T>(rows);
  form.rotation = make_map<T>(rotation);
  Vector energies = rows.rowwise().squaredNorm();
  form.row_energy = padded_copy<T>(energies);
  std::sort(energies.begin(), energies.end());
  const Index zeros = (energies.array() < 1e-12 * energies.maxCoeff()).count();
  form.typical_energy = energies[(zeros + energies.size()) / 2];
  return form;
}

template <class T>
SpectralForm<T> unfactorised_form(const MapPointer<T>& map, const Spectrum& spectrum) {
  SpectralForm<T> form;
  form.map = map;
  form.spectrum = spectrum;
  form.typical_energy = std::inner_product(spectrum.values.begin(), spectrum.values.end(),
                                           spectrum.counts.begin(), 0.0) /
                        static_cast<double>(map->rows);
  if (spectrum.is_flat())
    form.row_energy = padded_copy<T>(Vector::Constant(map->rows, form.typical_energy));
  return form;
}

template <class T>
SpectralForm<T> equilibrated_form(const MapPointer<T>& map, const Vector& column_norms) {
  const auto scales = scales_for(column_norms, map->rows);
  const MapPointer<T> scaled =
      scales ? compose(map, make_diagonal<T>(scales->cwiseInverse())) : map;
  SpectralForm<T> form = unfactorised_form(scaled, lanczos_spectrum(*scaled));
  if (scales) form.column_scale = padded_copy<T>(*scales);
  return form;
}

#define UNMIX_INSTANTIATE(T)                                                         \
  template Spectrum lanczos_spectrum(const LinearMap<T>&);                           \
  template SpectralForm<T> factorised_form(Matrix, std::size_t);                     \
  template SpectralForm<T> unfactorised_form(const MapPointer<T>&, const Spectrum&); \
  template SpectralForm<T> equilibrated_form(const MapPointer<T>&, const Vector&);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)

}  // namespace unmix
