#include "model/twin_columns.h"

namespace unmix {

template <class T>
bool has_twin_columns(const LinearMap<T>& map, std::size_t parts) {
  constexpr std::size_t kProbes = 5;
  constexpr double kLeastCorrelation = 0.45;
  const std::size_t size = map.columns / parts;
  const Rows<T> impulses(kProbes, map.columns);
  const Rows<T> columns(kProbes, map.rows);
  const Rows<T> overlaps(kProbes, map.columns);
  const auto energies_of = [&](const std::array<std::size_t, kProbes>& chosen) {
    for (std::size_t p = 0; p < kProbes; ++p) impulses[p][chosen[p] * parts] = 1;
    map.forward(impulses.all(), columns.all(), {.maybe_sparse = true});
    std::array<double, kProbes> energies{};
    for (std::size_t p = 0; p < kProbes; ++p) {
      impulses[p][chosen[p] * parts] = 0;
      energies[p] = VectorOf<T>::Map(columns[p], map.rows).squaredNorm();
    }
    return energies;
  };

  std::array<std::size_t, kProbes> own{};
  for (std::size_t p = 0; p < kProbes; ++p) own[p] = (2 * p + 1) * size / (2 * kProbes);
  const auto own_energies = energies_of(own);
  map.adjoint(columns.all(), overlaps.all());

  std::array<std::size_t, kProbes> nearest{};
  std::array<double, kProbes> peaks{};
  for (std::size_t p = 0; p < kProbes; ++p) {
    VectorOf<T> squares = MatrixOf<T>::Map(overlaps[p], parts, size).colwise().squaredNorm();
    squares[own[p]] = 0;
    const double peak = squares.maxCoeff(&nearest[p]);
    std::nth_element(squares.begin(), squares.begin() + size / 2, squares.end());
    // This is twice what chance alone would give.
    if (peak > (parts == 1 ? 8 : 3) * std::log(size) * squares[size / 2]) peaks[p] = peak;
  }
  const auto nearest_energies = energies_of(nearest);
  std::size_t twins = 0;
  for (std::size_t p = 0; p < kProbes; ++p)
    twins += peaks[p] > std::pow(kLeastCorrelation, 2) * own_energies[p] * nearest_energies[p];
  return 2 * twins > kProbes;
}

template bool has_twin_columns(const LinearMap<float>&, std::size_t);
template bool has_twin_columns(const LinearMap<double>&, std::size_t);

}  // namespace unmix
