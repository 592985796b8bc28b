#include "variational/centred_table.h"

#include "simd/samples.h"
#include "variational/sample_weights.h"

namespace unmix::variational {
namespace {

constexpr Index kBlock = 256;
constexpr Index kSpacing = 8;  // Spare rows, which keep the columns from colliding in the caches

Index in_panels(Index rows) { return static_cast<Index>(padded<double>(rows)); }

}  // namespace

CentredTable::CentredTable(const ArrayView& x, const ArrayView& y, const ArrayView& given_weights,
                           bool centres, int threads)
    : x_parts(is_complex(x.type()) ? 2 : 1),
      y_parts(is_complex(y.type()) ? 2 : 1),
      x_(x),
      y_(Matrix::Zero(y_parts, in_panels(x.shape()[0]))),
      weights_(sample_weights(given_weights, x.shape()[0])),
      columns_(x_parts * x.shape()[1] + y_parts),
      threads_(threads),
      rows_(x.shape()[0]) {
  constexpr Index kMostColumnsCondensed = 1024;
  const bool is_long = rows_ > 8 * x.shape()[1] && x.shape()[1] < kMostColumnsCondensed;
  if (!is_long)
    samples_.resize(y_.cols() + kSpacing, columns_);  // Fails before the work, if it must
  total_weight = weights_.sum();
  weights_.conservativeResizeLike(Vector::Zero(y_.cols()));
  read_row(y, 0, y_parts, 1, y_.data());
  if (is_long) {
    // Rough centres will do for condensing, which saves it a pass.
    constexpr Index kStride = 16;
    choose_centres_and_units(centres, kStride);
    if (condense(centres)) return;
  }
  choose_centres_and_units(centres, 1);
  samples_.resize(y_.cols() + kSpacing, columns_);
  Matrix sums = Matrix::Zero(columns_, 2);
  read(0, samples_.topRows(y_.cols()));
  centre(0, samples_.topRows(y_.cols()), sums);
  spreads = sums.col(1) / total_weight;
}

void CentredTable::read(Index first, Eigen::Ref<Matrix> block) const {
  const std::vector<double*> columns = columns_of(block.leftCols(columns_ - y_parts));
  load_samples<double>(x_, first, std::min(block.rows(), x_.shape()[0] - first), columns);
  block.rightCols(y_parts) = y_.middleCols(first, block.rows()).transpose();
}

void CentredTable::centre(Index first, Eigen::Ref<Matrix> block, Eigen::Ref<Matrix> sums) const {
  const Vector roots = weights_.segment(first, block.rows()).cwiseSqrt();
  for (Index j = 0; j < columns_; ++j) {
    const auto [sum, size] = dispatch(active_isa(), [&](auto tag) {
      return SampleKernels<double, tag>::centre(
          {&block(0, j), static_cast<std::size_t>(block.rows())}, means[j], 1 / units[j],
          roots.data());
    });
    sums.row(j) += Eigen::RowVector2d(sum, size);
  }
}

template <class Add>
Matrix CentredTable::sum(Index columns, Index stride, const Add& add) const {
  return sum_over_blocks(divide_up(weights_.size(), kBlock * stride),
                         static_cast<double>(kBlock * columns_ * (columns + 20)),
                         Matrix::Zero(columns_, columns).eval(), threads_,
                         [&](std::size_t index, Matrix& sums) {
                           const Index first = static_cast<Index>(index) * kBlock * stride;
                           const Index rows = std::min(kBlock, weights_.size() - first);
                           Matrix block(rows + kSpacing, columns_);
                           block.bottomRows<kSpacing>().setZero();
                           read(first, block.topRows(rows));
                           add(first, rows, block, sums);
                         });
}

void CentredTable::choose_centres_and_units(bool centres, Index stride) {
  // Summing about one of the samples makes the mean of a constant exact.
  Index heaviest = 0;
  weights_.maxCoeff(&heaviest);
  Vector origin(columns_);
  read_row(x_, heaviest, x_parts, 1, origin.data());
  origin.tail(y_parts) = y_.col(heaviest);
  const Matrix totals =
      sum(3, stride, [&](Index first, Index rows, const Matrix& block, Matrix& sums) {
        const auto weights = weights_.segment(first, rows).array();
        for (Index j = 0; j < columns_; ++j) {
          const auto column = block.col(j).head(rows).array();
          sums(j, 0) += (weights * (column - origin[j])).sum();
          sums(j, 1) += (weights * column.abs()).sum();
        }
        sums(0, 2) += weights.sum();
      });
  const double share = totals(0, 2) > 0 ? 1 / totals(0, 2) : 0;
  means = (origin + share * totals.col(0)) * (centres ? 1 : 0);
  units = share * totals.col(1);
  for (Index j = 0; j < columns_; ++j) {
    const char* const name = j + y_parts < columns_ ? "X" : "y";
    if (!std::isfinite(units[j] + std::abs(means[j]))) refuse(name, " contains NaN or infinity");
    if (units[j] == 0) units[j] = 1;
    if (units[j] < 1e-290)
      refuse(name, " has values near ", units[j], ", which is too small to divide by");
  }
}

/// Takes the Cholesky factor of the Gram matrix, unless the others explain a column so well that
/// what is left of it would be lost in the rounding.
bool CentredTable::condense(bool centres) {
  Matrix factor = sum(columns_ + 2, 1, [&](Index first, Index rows, Matrix& block, Matrix& sums) {
    centre(first, block.topRows(rows), sums.rightCols<2>());
    // BLAS packs the block first, which pays only once that outgrows the cache.
    if (columns_ > 160) return add_lower_gram(block, Side::kAdjoint, sums);
    const std::vector<double*> columns = columns_of(block);
    correlate<double>(columns, columns, rows, sums.data(), true);
  });
  const Vector shifts = factor.col(columns_) * (centres ? 1 / total_weight : 0);
  spreads = factor.col(columns_ + 1) / total_weight;
  factor.conservativeResize(Eigen::NoChange, columns_);
  const Eigen::ArrayXd energies = factor.diagonal();
  const Eigen::ArrayXd varies = (spreads.array() > 0).cast<double>();
  // The rough units can be wrong for a column that varies in few rows.
  for (Index j = 0; j < columns_; ++j) {
    if (!std::isfinite(energies[j]) || (varies[j] > 0 && is_constant(energies[j]))) return false;
  }
  factor.noalias() -= total_weight * shifts * shifts.transpose();
  means += shifts.cwiseProduct(units);
  factor.triangularView<Eigen::StrictlyUpper>().setZero();
  factor = varies.matrix().asDiagonal() * factor * varies.matrix().asDiagonal();
  factor.diagonal().array() += 1 - varies;
  if (!lapack::potrf(static_cast<int>(columns_), factor.data()) ||
      (factor.diagonal().array().square() < 1e-9 * energies).any())
    return false;
  samples_ = factor.transpose() * varies.matrix().asDiagonal();
  rows_ = columns_;
  return true;
}

}  // namespace unmix::variational
