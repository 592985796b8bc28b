// A regression's samples, read a block at a time: centred, weighted, and in units that can be
// squared without overflow.
#pragma once

#include "simd/samples.h"
#include "variational/sample_weights.h"

namespace unmix::variational {

/// A sample is a column, and y is its last variable.
template <class E>
class CentredTable {
 public:
  CentredTable(const ArrayView& x, const ArrayView& y, const ArrayView& given_weights, bool centres,
               int threads)
      : weights(sample_weights(given_weights, x.shape()[0])),
        total_weight(weights.sum()),
        x_(x),
        y_(weights.size()),
        variables_(x.shape()[1] + 1),
        threads_(threads) {
    constexpr Index kMostVariablesCondensed = 1024;
    const bool is_long = weights.size() >= 8 * variables_ && variables_ <= kMostVariablesCondensed;
    if (!is_long) samples.resize(variables_, weights.size());  // Fails before the work, if it must
    read_row(y, 0, kParts, 1, reinterpret_cast<double*>(y_.data()));
    choose_centres_and_units(centres);
    if (is_long && condense()) return;
    samples.resize(variables_, weights.size());
    read(0, samples);
    centre(0, samples);
  }

  /// Whether a variable with this energy, in its unit, is constant but for rounding.
  bool is_constant(double energy) const { return energy <= 1e-28 * total_weight; }

  const Vector weights;
  const double total_weight;
  VectorOf<E> means;
  Vector units;
  MatrixOf<E> samples;  ///< Of a long table, a few others with the same inner products

 private:
  static constexpr int kParts = sizeof(E) / sizeof(double);
  static constexpr Index kBlock = 256;

  template <class Column>
  static auto reals(Column&& column) {
    using Real = std::conditional_t<std::is_const_v<std::remove_pointer_t<decltype(column.data())>>,
                                    const double, double>;
    return Eigen::ArrayXd::Map(reinterpret_cast<Real*>(column.data()), column.size() * kParts);
  }

  void read(Index first, MatrixOf<E>& block) const {
    for (Index i = 0; i < block.cols(); ++i) {
      read_row(x_, first + i, kParts, 1, reinterpret_cast<double*>(&block(0, i)));
      block(variables_ - 1, i) = y_[first + i];
    }
  }

  void centre(Index first, MatrixOf<E>& block) const {
    for (Index i = 0; i < block.cols(); ++i) {
      reals(block.col(i)) =
          (reals(block.col(i)) - reals(means)) * inverse_units_ * std::sqrt(weights[first + i]);
    }
  }

  template <class Add>
  MatrixOf<E> sum(Index columns, const Add& add) const {
    return sum_over_blocks(divide_up(weights.size(), kBlock),
                           static_cast<double>(kBlock * variables_ * (columns + 20)),
                           MatrixOf<E>::Zero(variables_, columns).eval(), threads_,
                           [&](std::size_t index, MatrixOf<E>& sums) {
                             const Index first = static_cast<Index>(index) * kBlock;
                             MatrixOf<E> block(variables_,
                                               std::min(kBlock, weights.size() - first));
                             read(first, block);
                             add(first, block, sums);
                           });
  }

  void choose_centres_and_units(bool centres) {
    // Summing about one of the samples makes the mean of a constant exact.
    Index heaviest = 0;
    weights.maxCoeff(&heaviest);
    MatrixOf<E> origin(variables_, 1);
    read(heaviest, origin);
    const MatrixOf<E> averages =
        sum(2,
            [&](Index first, const MatrixOf<E>& block, auto& sums) {
              for (Index i = 0; i < block.cols(); ++i) {
                reals(sums.col(0)) += weights[first + i] * (reals(block.col(i)) - reals(origin));
                reals(sums.col(1)) += weights[first + i] * reals(block.col(i)).abs();
              }
            }) /
        total_weight;
    means = (origin + averages.col(0)) * (centres ? 1 : 0);
    units = averages.col(1).cwiseAbs();
    for (Index j = 0; j < variables_; ++j) {
      const char* const name = j + 1 < variables_ ? "X" : "y";
      if (!std::isfinite(units[j] + std::abs(means[j]))) refuse(name, " contains NaN or infinity");
      if (units[j] == 0) units[j] = 1;
      if (units[j] < 1e-290)
        refuse(name, " has values near ", units[j], ", which is too small to divide by");
    }
    inverse_units_ = units.cwiseInverse().transpose().replicate<kParts, 1>().reshaped();
  }

  /// Takes the Cholesky factor of the Gram matrix, unless the others explain a variable so well
  /// that what is left of it would be lost in the rounding.
  bool condense() {
    MatrixOf<E> factor = sum(variables_, [&](Index first, MatrixOf<E>& block, MatrixOf<E>& sums) {
      centre(first, block);
      add_lower_gram(block, Side::kPlain, sums);
    });
    const Eigen::ArrayXd energies = factor.diagonal().real();
    const Eigen::ArrayXd varies =
        energies.unaryExpr([&](double e) { return is_constant(e) ? 0. : 1.; });
    factor = varies.matrix().asDiagonal() * factor * varies.matrix().asDiagonal();
    factor.diagonal().array() += 1 - varies;
    if (!lapack::potrf(static_cast<int>(variables_), factor.data()) ||
        (factor.diagonal().array().abs2() < 1e-9 * energies).any())
      return false;
    samples = varies.matrix().asDiagonal() * factor;
    return true;
  }

  ArrayView x_;
  VectorOf<E> y_;
  Index variables_;
  int threads_;
  Eigen::ArrayXd inverse_units_;  ///< For each real or imaginary part
};

}  // namespace unmix::variational
