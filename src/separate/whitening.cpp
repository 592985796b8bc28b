#include "separate/whitening.h"

#include "core/refuse.h"

namespace unmix::separation {
namespace {

struct Axes {
  Vector values;  ///< Descending
  Matrix vectors;
};

/// Each vector is turned so that its product with `reference` is positive.
Axes axes_of(const Matrix& symmetric, std::size_t parts, const Matrix& reference) {
  const auto of = [&]<class E>(const MatrixOf<E>& matrix, const MatrixOf<E>& row) -> Axes {
    const Eigenpairs<E> pairs(matrix);
    MatrixOf<E> vectors = pairs.vectors.rowwise().reverse();
    for (auto vector : vectors.colwise()) {
      const E turn = row.row(0).cwiseProduct(vector.transpose()).sum();
      if (std::abs(turn) > 0) vector *= std::abs(turn) / turn;
    }
    return {pairs.values.reverse().transpose().replicate(static_cast<Index>(parts), 1).reshaped(),
            as_real(vectors)};
  };
  return parts == 2 ? of(as_complex(symmetric), as_complex(reference)) : of(symmetric, reference);
}

}  // namespace

Whitening whiten(const SampleMoments& moments, std::size_t parts, bool single) {
  const double epsilon = single ? 0x1p-23 : 0x1p-52;
  const Index size = moments.mean.size();
  const Eigen::ArrayXd variance = moments.covariance.diagonal();
  const Eigen::ArrayXd rounding = epsilon * epsilon * (variance + moments.mean.array().square());
  const auto varies = variance > rounding;
  if (!varies.any()) refuse("every channel of X is constant");
  const Vector deviation = varies.select(variance.sqrt(), 0);
  const Vector inverse = varies.select(variance.rsqrt(), 0);

  const Matrix irregular =
      Vector::LinSpaced(size, 1, 2).cwiseSqrt().transpose().replicate(static_cast<Index>(parts), 1);
  const Axes axes =
      axes_of(inverse.asDiagonal() * moments.covariance * inverse.asDiagonal(), parts, irregular);
  // A direction counts if it stands above the rounding of its channels, and of the eigenproblem.
  const Vector noise = varies.select(rounding / variance, 0);
  std::vector<Index> kept;
  for (Index j = 0; j < size; ++j) {
    const double floor =
        2 * axes.vectors.col(j - j % static_cast<Index>(parts)).cwiseAbs2().dot(noise) +
        (single ? 1e-12 : 1e-13) * static_cast<double>(size);
    if (axes.values[j] > floor) kept.push_back(j);
  }
  if (kept.empty()) refuse("X varies by no more than its rounding");
  const Vector spread = axes.values(kept).cwiseSqrt();
  const Matrix vectors = axes.vectors(Eigen::all, kept);
  return {spread.cwiseInverse().asDiagonal() * vectors.transpose() * inverse.asDiagonal(),
          deviation.asDiagonal() * vectors * spread.asDiagonal(), varies.select(deviation, 1)};
}

Whitening on_principal_axes(const Whitening& whitening, std::size_t parts) {
  const Matrix unit_free = whitening.from_white / whitening.from_white.cwiseAbs().maxCoeff();
  const Matrix turn =
      axes_of(inner(unit_free, unit_free), parts, unit_free.topRows(static_cast<Index>(parts)))
          .vectors;
  return {inner(turn, whitening.to_white), product(whitening.from_white, turn), whitening.scale};
}

}  // namespace unmix::separation
