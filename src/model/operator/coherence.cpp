#include "model/operator/coherence.h"

namespace unmix {
namespace {

template <class T>
Rows<T> fetch_columns(const LinearMap<T>& map, std::size_t parts,
                      std::span<const std::size_t> columns) {
  const Rows<T> impulses(columns.size(), map.columns);
  Rows<T> images(columns.size(), map.rows);
  for (std::size_t i = 0; i < columns.size(); ++i) impulses[i][columns[i] * parts] = 1;
  map.forward(impulses.all(), images.all(), {.maybe_sparse = true});
  return images;
}

/// The share of the first column's energy that lies in the span of the other two.
template <class T>
double share_explained(const LinearMap<T>& map, std::size_t parts,
                       const std::array<std::size_t, 3>& columns) {
  const Rows<T> images = fetch_columns(map, parts, columns);
  const auto size = static_cast<Index>(map.rows / parts);
  std::array<VectorOf<std::complex<double>>, 3> units;
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i].resize(size);
    for (Index k = 0; k < size; ++k)
      units[i][k] = {images[i][k * parts], parts == 2 ? images[i][2 * k + 1] : 0};
    units[i].normalize();
  }
  units[2] -= units[1].dot(units[2]) * units[1];
  return std::norm(units[1].dot(units[0])) +
         std::norm(units[2].dot(units[0])) / (units[2].squaredNorm() + 1e-10);
}

}  // namespace

template <class T>
std::vector<double> find_coherence(const LinearMap<T>& map, std::size_t parts,
                                   std::span<const std::size_t> columns, const Vector& energies) {
  constexpr double kHigh = 2.0 / 3;
  const auto size = static_cast<Index>(map.columns / parts);
  const auto count = std::ssize(columns);
  const auto norms_of = [&](const Rows<T>& images) {
    return Eigen::ArrayXd::NullaryExpr(
               count, [&](Index i) { return VectorOf<T>::Map(images[i], map.rows).norm() + 1e-50; })
        .eval();
  };
  const Rows<T> images = fetch_columns(map, parts, columns);
  const Rows<T> products(count, map.columns);
  map.adjoint(images.all(), products.all(), {.maybe_sparse = true});

  const Eigen::ArrayX<T> weights = (energies.array() + 1e-30).rsqrt().cast<T>();
  const auto overlaps_of = [&](Index i) {
    Eigen::ArrayX<T> overlaps;
    if (parts == 1)
      overlaps = Eigen::ArrayX<T>::Map(products[i], size).abs();
    else
      overlaps = Eigen::Array2X<T>::Map(products[i], 2, size).square().colwise().sum().sqrt();
    if (weights.size() > 0) overlaps *= weights;
    overlaps[static_cast<Index>(columns[i])] = 0;
    return overlaps;
  };
  std::vector<std::size_t> nearest(count);
  Eigen::ArrayXd peaks(count), means(count);
  for (Index i = 0; i < count; ++i) {
    const Eigen::ArrayX<T> overlaps = overlaps_of(i);
    peaks[i] = overlaps.maxCoeff(&nearest[i]);
    means[i] = overlaps.mean();
  }
  Eigen::ArrayXd norms = norms_of(images);
  if (weights.size() == 0) norms *= norms_of(fetch_columns(map, parts, nearest));

  // Correlation that all columns share is one strong direction, which the spectrum accounts for.
  // Chance gives a squared correlation of 1 / M besides.
  const double chance = static_cast<double>(parts) / static_cast<double>(map.rows);
  const Eigen::ArrayXd shared = ((means / norms).square() - chance).max(0).sqrt();
  Eigen::ArrayXd coherence = ((peaks / norms - shared) / (1 - shared).max(1e-9)).square();
  for (Index i = 0; i < count; ++i) {
    if (coherence[i] < kHigh || size < 3) continue;
    Eigen::ArrayX<T> overlaps = overlaps_of(i);
    overlaps[static_cast<Index>(nearest[i])] = overlaps[static_cast<Index>(columns[i])] = -1;
    std::size_t second = 0;
    overlaps.maxCoeff(&second);
    coherence[i] = share_explained(map, parts, {columns[i], nearest[i], second});
  }
  return {coherence.begin(), coherence.end()};
}

template std::vector<double> find_coherence(const LinearMap<float>&, std::size_t,
                                            std::span<const std::size_t>, const Vector&);
template std::vector<double> find_coherence(const LinearMap<double>&, std::size_t,
                                            std::span<const std::size_t>, const Vector&);

}  // namespace unmix
