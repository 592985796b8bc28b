#include "model/operator/operator_model.h"

#include "core/refuse.h"
#include "model/operator/coherence.h"
#include "simd/random.h"

namespace unmix {

double OperatorModel::gain() const {
  return gain_.get([&] {
    const double norm = source->norm();
    if (!std::isfinite(norm)) refuse("A holds or gives a NaN or an infinity");
    if (norm == 0) refuse("A is all zeros, so y says nothing of x");
    if (norm < 1e-290) refuse("A has a norm of ", norm, ", which is too small to divide by");
    return norm / std::sqrt(columns());
  });
}

const LinearMap<double>& OperatorModel::unscaled(std::size_t parts) const {
  return *unscaled_[parts - 1].get([&] { return source->map<double>(parts, 1); });
}

template <class T>
const PlainForm<T>& OperatorModel::plain(std::size_t parts) const {
  return forms<T>(parts).plain.get([&] {
    PlainForm<T> form{source->map<T>(parts, 1 / gain()), nullptr, gain()};
    if (basis) {
      form.synthesis = make_synthesis<T>(*basis, parts);
      form.map = compose(form.map, form.synthesis);
    }
    return form;
  });
}

bool OperatorModel::can_factorise() const {
  // Beyond these a factorisation costs more than conjugate gradients save.
  constexpr std::size_t kMostRowsFactorised = 2048;
  constexpr std::size_t kMostEntriesProbed = std::size_t{1} << 22U;
  return std::min(rows(), columns()) <= kMostRowsFactorised &&
         (source->storage == Storage::kDense || rows() * columns() <= kMostEntriesProbed);
}

Matrix OperatorModel::plain_matrix(std::size_t parts) const {
  return basis ? probe_matrix(*plain<double>(parts).map) : source->matrix(parts, 1 / gain());
}

const Matrix& OperatorModel::matrix(std::size_t parts) const {
  return matrix_[parts - 1].get([&] { return plain_matrix(parts); });
}

const Vector& OperatorModel::column_energies() const {
  return column_energies_.get([&]() -> Vector {
    if (auto known = basis ? std::nullopt : source->column_energies(1 / gain())) return *known;
    if (!can_factorise()) return {};
    const Index parts = source->is_complex ? 2 : 1;
    return matrix(parts)(Eigen::all, Eigen::seq(0, Eigen::last, parts)).colwise().squaredNorm();
  });
}

const Vector& OperatorModel::column_scale() const {
  return column_scale_.get([&]() -> Vector {
    // Scaling would spoil orthogonal rows, which need no matrix at all.
    if (source->storage == Storage::kTransform ||
        (calls_back() && spectrum<double>(source->is_complex ? 2 : 1).is_flat()))
      return {};
    const Vector norms = column_energies().cwiseSqrt();
    // Random columns of few rows vary in length by chance, and lose nothing by staying so.
    const double tolerable = std::max(2.0, std::exp(6 / std::sqrt(rows())));
    if (norms.size() == 0 || norms.maxCoeff() < tolerable * norms.minCoeff()) return {};
    return (norms.array() > 1e-12 * norms.maxCoeff()).select(norms, kZeroColumnScale);
  });
}

const Matrix& OperatorModel::footprints() const {
  return footprints_.get([&]() -> Matrix {
    Eigen::ArrayXXd squares = source->is_complex ? as_complex(matrix(2)).cwiseAbs2().eval()
                                                 : matrix(1).cwiseAbs2().eval();
    squares.colwise() /= (squares.rowwise().sum() + 1e-300).eval();
    return squares.rowwise() / (squares.colwise().sum() + 1e-300).eval();
  });
}

template <class T>
const Spectrum& OperatorModel::spectrum(std::size_t parts) const {
  return forms<T>(parts).spectrum.get([&] { return lanczos_spectrum(*plain<T>(parts).map); });
}

template <class T>
double OperatorModel::spectral_spread(std::size_t parts) const {
  return forms<T>(parts).spectral_spread.get([&] {
    const LinearMap<T>& map = *plain<T>(parts).map;
    const std::size_t count = std::clamp<std::size_t>(4096 / map.rows, 1, 24);
    const Rows<T> probes(count, map.rows);
    const Rows<T> between(count, map.columns);
    const auto energy = [](const Rows<T>& vectors, std::size_t size) {
      double sum = 0;
      for (const T* vector : vectors.all()) sum += VectorOf<T>::Map(vector, size).squaredNorm();
      return sum;
    };
    RandomStream random(0);
    for (T* probe : probes.all()) random.fill_normal(probe, map.rows);
    const double zeroth_moment = energy(probes, map.rows);
    map.adjoint(probes.all(), between.all());
    map.forward(between.all(), probes.all());
    return zeroth_moment * energy(probes, map.rows) / std::pow(energy(between, map.columns), 2);
  });
}

template <class T>
std::vector<double> OperatorModel::coherence(std::span<const std::size_t> wanted,
                                             std::size_t parts) const {
  const auto& known = forms<T>(parts).coherence.get([&] {
    auto values = std::make_unique<std::atomic<float>[]>(columns());
    for (std::size_t j = 0; j < columns(); ++j) values[j].store(-1, std::memory_order_relaxed);
    return values;
  });
  std::vector<std::size_t> missing;
  std::ranges::copy_if(wanted, std::back_inserter(missing), [&](auto j) { return known[j] < 0; });
  if (!missing.empty()) {
    // Threads that find the same value at once store the same bits.
    const bool stored = source->storage == Storage::kDense || source->storage == Storage::kSparse;
    const std::vector<double> found =
        find_coherence(*plain<T>(parts).map, parts, missing, stored ? column_energies() : Vector());
    for (std::size_t i = 0; i < missing.size(); ++i)
      known[missing[i]] = static_cast<float>(found[i]);
  }
  std::vector<double> values(wanted.size());
  std::ranges::transform(wanted, values.begin(), [&](auto j) { return known[j].load(); });
  return values;
}

template <class T>
const RepeatedRows& OperatorModel::repeated_rows(std::size_t parts) const {
  return forms<T>(parts).repeated_rows.get([&] {
    // The rows of a transform are distinct, and looking would cost two products.
    if (source->storage == Storage::kTransform) return RepeatedRows{};
    return find_repeated_rows(*plain<T>(parts).map, parts);
  });
}

template <class T>
const OperatorModel& OperatorModel::without_repeats(std::size_t parts) const {
  return *forms<T>(parts).without_repeats.get([&] {
    return std::make_shared<const OperatorModel>(select_rows(source, repeated_rows<T>(parts).kept),
                                                 basis);
  });
}

template <class T>
const SpectralForm<T>& OperatorModel::spectral(std::size_t parts) const {
  return forms<T>(parts).spectral.get([&] {
    const MapPointer<T>& map = plain<T>(parts).map;
    const Vector inverse_scale = column_scale()
                                     .cwiseInverse()
                                     .transpose()
                                     .replicate(static_cast<Index>(parts), 1)
                                     .reshaped();
    const bool is_scaled = inverse_scale.size() > 0;
    if (can_factorise() &&
        (source->storage == Storage::kDense || is_scaled || !spectrum<T>(parts).is_flat())) {
      Matrix scaled = plain_matrix(parts);
      if (is_scaled) scaled *= inverse_scale.asDiagonal();
      return factorised_form<T>(scaled, parts);
    }
    if (!is_scaled) return unfactorised_form(map, spectrum<T>(parts));
    const MapPointer<T> scaled = compose(map, make_diagonal<T>(inverse_scale));
    return unfactorised_form(scaled, lanczos_spectrum(*scaled));
  });
}

#define UNMIX_INSTANTIATE(T)                                                             \
  template const PlainForm<T>& OperatorModel::plain(std::size_t) const;                  \
  template const Spectrum& OperatorModel::spectrum<T>(std::size_t) const;                \
  template double OperatorModel::spectral_spread<T>(std::size_t) const;                  \
  template std::vector<double> OperatorModel::coherence<T>(std::span<const std::size_t>, \
                                                           std::size_t) const;           \
  template const RepeatedRows& OperatorModel::repeated_rows<T>(std::size_t) const;       \
  template const OperatorModel& OperatorModel::without_repeats<T>(std::size_t) const;    \
  template const SpectralForm<T>& OperatorModel::spectral(std::size_t) const;
UNMIX_INSTANTIATE(float)
UNMIX_INSTANTIATE(double)
#undef UNMIX_INSTANTIATE

}  // namespace unmix
