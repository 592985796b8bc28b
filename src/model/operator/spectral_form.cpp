#include "model/operator/spectral_form.h"

#include <numeric>
#include <utility>

#include "simd/random.h"

namespace unmix {
namespace {

/// Orthonormal columns that span the range of `a`. The eigenvectors of the smaller Gram matrix
/// cost a third of an SVD, and what error they have only leaves the rows slightly oblique.
template <class E>
MatrixOf<E> left_singular_vectors(const MatrixOf<E>& a) {
  if (a.rows() <= a.cols()) return Eigenpairs<E>(lower_gram(a, Side::kPlain)).vectors;
  const Eigenpairs<E> right(lower_gram(a, Side::kAdjoint));
  const Index rank = (right.values.array() > 1e-12 * right.values.maxCoeff()).count();
  MatrixOf<E> left = product<E>(a, right.vectors.rightCols(rank));
  left.colwise().normalize();
  return left;
}

/// The three-term recurrence from one random vector.
template <class T>
struct LanczosProbe {
  static constexpr Index kMostSteps = 30;

  LanczosProbe(std::size_t rows, RandomStream& random)
      : size(static_cast<Index>(rows)), previous(rows), current(rows), image(rows) {
    random.fill_normal(current.data(), rows);
    view(current).normalize();
  }

  /// Given AA' times `current` in `image`.
  void advance() {
    if (finished) return;
    const T alpha = view(image).dot(view(current));
    view(image) -= alpha * view(current) + beta * view(previous);
    beta = view(image).norm();
    tridiagonal(steps, steps) = alpha;
    tridiagonal(steps + 1, steps) = beta;
    finished = ++steps == std::min(kMostSteps, size) || !(beta > 1e-3 * tridiagonal(0, 0));
    if (finished) return;
    view(image) /= beta;
    std::swap(previous, current);
    std::swap(current, image);
  }

  auto view(Padded<T>& vector) const { return VectorOf<T>::Map(vector, size); }

  Index size;
  Padded<T> previous, current, image;
  Matrix tridiagonal = Matrix::Zero(kMostSteps + 1, kMostSteps + 1);
  T beta = 0;
  Index steps = 0;
  bool finished = false;
};

}  // namespace

double Spectrum::share_without_outliers() const {
  const auto energies = Eigen::ArrayXd::Map(values.data(), std::ssize(values));
  const auto weights = Eigen::ArrayXd::Map(counts.data(), std::ssize(counts));
  const double few = std::clamp(0.05 * weights.sum(), std::min(3.0, weights.sum() / 4), 100.0);
  double ceiling = 0;
  for (const double value : values) {
    if ((energies >= value).select(weights, 0).sum() >= few) ceiling = std::max(ceiling, value);
  }
  const double share = (energies.min(ceiling) * weights).sum() / (energies * weights).sum();
  return share > 1e-6 ? share : 1;  // Otherwise there is nothing but those directions
}

template <class T>
Spectrum lanczos_spectrum(const LinearMap<T>& map) {
  const std::size_t count = std::clamp<std::size_t>(16384 / map.rows, 1, 4);
  RandomStream random(0);
  std::vector<LanczosProbe<T>> probes;
  while (probes.size() < count) probes.emplace_back(map.rows, random);
  const Rows<T> between(count, map.columns);
  // The probes share each pass over the matrix.
  while (!std::ranges::all_of(probes, &LanczosProbe<T>::finished)) {
    heartbeat();
    std::vector<T*> currents;
    std::vector<T*> images;
    for (LanczosProbe<T>& probe : probes) {
      currents.push_back(probe.current);
      images.push_back(probe.image);
    }
    map.adjoint(currents, between.all());
    map.forward(between.all(), images);
    for (LanczosProbe<T>& probe : probes) probe.advance();
  }
  Spectrum spectrum;
  for (const LanczosProbe<T>& probe : probes) {
    const Eigenpairs<double> nodes(probe.tridiagonal.topLeftCorner(probe.steps, probe.steps));
    for (Index i = 0; i < probe.steps; ++i) {
      spectrum.values.push_back(std::max(nodes.values[i], 0.0));
      spectrum.counts.push_back(std::pow(nodes.vectors(0, i), 2) * static_cast<double>(map.rows) /
                                static_cast<double>(count));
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
SpectralForm<T> factorised_form(const Matrix& matrix, std::size_t parts) {
  const auto [rows, rotation] = factorise(matrix, parts);
  Vector energies = rows.rowwise().squaredNorm();
  SpectralForm<T> form{make_map<T>(rows), make_map<T>(rotation), padded_copy<T>(energies)};
  std::sort(energies.begin(), energies.end());
  const Index zeros = (energies.array() < 1e-12 * energies.maxCoeff()).count();
  form.typical_energy = energies[(zeros + energies.size()) / 2];
  form.energy_range = energies.maxCoeff() / energies.minCoeff();
  return form;
}

template <class T>
SpectralForm<T> unfactorised_form(const MapPointer<T>& map, const Spectrum& spectrum) {
  SpectralForm<T> form{.map = map, .spectrum = spectrum};
  form.typical_energy = std::inner_product(spectrum.values.begin(), spectrum.values.end(),
                                           spectrum.counts.begin(), 0.0) /
                        static_cast<double>(map->rows);
  if (spectrum.is_flat())
    form.row_energy = padded_copy<T>(Vector::Constant(map->rows, form.typical_energy));
  return form;
}

template <class T>
SpectralForm<T> SpectralForm<T>::for_snapshots(std::size_t count) const {
  SpectralForm form{block_diagonal(map, count),
                    block_diagonal(rotation, count),
                    {},
                    spectrum,
                    typical_energy,
                    energy_range};
  if (!row_energy.empty())
    form.row_energy =
        padded_copy<T>(VectorOf<T>(VectorOf<T>::Map(row_energy, map->rows).replicate(count, 1)));
  for (double& dimensions : form.spectrum.counts) dimensions *= static_cast<double>(count);
  return form;
}

#define UNMIX_INSTANTIATE(T)                                            \
  template struct SpectralForm<T>;                                      \
  template Spectrum lanczos_spectrum(const LinearMap<T>&);              \
  template SpectralForm<T> factorised_form(const Matrix&, std::size_t); \
  template SpectralForm<T> unfactorised_form(const MapPointer<T>&, const Spectrum&);
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)
#undef UNMIX_INSTANTIATE

}  // namespace unmix
