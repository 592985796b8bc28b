#include "separate/whitening.h"

#include <map>
#include <numeric>
#include <utility>

#include "core/read.h"
#include "separate/cumulants.h"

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

/// From the correlations, so that no channel's units matter. Constant channels are left out.
Whitening whiten(const Vector& mean, const Matrix& covariance, std::size_t parts, bool single) {
  const double epsilon = single ? 0x1p-23 : 0x1p-52;
  const Index size = mean.size();
  const Eigen::ArrayXd variance = covariance.diagonal();
  const Eigen::ArrayXd rounding = epsilon * epsilon * (variance + mean.array().square());
  const auto varies = variance > rounding;
  if (!varies.any()) refuse("every channel of X is constant");
  const Vector deviation = varies.select(variance.sqrt(), 0);
  const Vector inverse = varies.select(variance.rsqrt(), 0);

  const Matrix irregular =
      Vector::LinSpaced(size, 1, 2).cwiseSqrt().transpose().replicate(static_cast<Index>(parts), 1);
  const Axes axes =
      axes_of(inverse.asDiagonal() * covariance * inverse.asDiagonal(), parts, irregular);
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

/// Turns the basis to the principal axes of the channels once they are divided by `units`, and
/// gives the variance along each, up to a factor.
std::pair<Whitening, Vector> on_principal_axes(const Whitening& whitening, const Vector& units,
                                               std::size_t parts) {
  Matrix loadings = units.cwiseInverse().asDiagonal() * whitening.from_white;
  loadings /= loadings.cwiseAbs().maxCoeff();
  const Axes axes =
      axes_of(inner(loadings, loadings), parts, loadings.topRows(static_cast<Index>(parts)));
  return {{inner(axes.vectors, whitening.to_white), product(whitening.from_white, axes.vectors),
           whitening.scale},
          axes.values};
}

/// Sensors of one kind have deviations of about one size. Those that spread wider are taken to be
/// in different units, and are parted at the widest gap.
std::vector<int> types_by_size(const Vector& deviation) {
  constexpr double kWidestSpread = 20;
  std::vector<Index> order;
  for (Index j = 0; j < deviation.size(); ++j) {
    if (deviation[j] > 0) order.push_back(j);
  }
  std::ranges::stable_sort(order, {}, [&](Index j) { return deviation[j]; });
  const Eigen::ArrayXd sorted = deviation(order);
  std::vector<int> types(deviation.size(), 0);
  for (Index first = 0, end = sorted.size(); first < end;) {
    if (const Index gaps = end - first - 1; sorted[end - 1] > kWidestSpread * sorted[first]) {
      (sorted.segment(first + 1, gaps) / sorted.segment(first, gaps)).maxCoeff(&end);
      end += first + 1;
    } else {
      for (Index i = first; i < end; ++i) types[order[i]] = static_cast<int>(first);
      first = std::exchange(end, sorted.size());
    }
  }
  return types;
}

/// For each variable, the root mean variance of its type of channel.
Vector units_of(const Whitening& whitening, std::vector<int> types, std::size_t parts) {
  const Vector deviation =
      whitening.from_white(Eigen::seq(0, Eigen::last, parts), Eigen::all).rowwise().norm();
  if (types.empty()) types = types_by_size(deviation);
  std::map<int, std::vector<Index>> members;
  for (Index j = 0; j < deviation.size(); ++j) members[types[j]].push_back(j);
  Vector units(deviation.size());
  for (const auto& [type, channels] : members) {
    const double level = deviation(channels).norm() / std::sqrt(channels.size());
    units(channels).setConstant(level > 0 ? level : 1);
  }
  return units.transpose().replicate(static_cast<Index>(parts), 1).reshaped();
}

/// The fewest leading axes that hold more than `share` of the variance.
Index axes_for_share(const Vector& variances, double share, std::size_t parts) {
  std::vector<double> held(variances.size());
  std::partial_sum(variances.begin(), variances.end(), held.begin());
  const auto short_of_it =
      std::ranges::count_if(held, [&](double variance) { return variance <= share * held.back(); });
  return static_cast<Index>(round_up(short_of_it + 1, parts));
}

std::vector<std::size_t> rows_with_nan(const Table& table) {
  std::vector<std::size_t> rows;
  std::vector<double> row(table.variables());
  std::vector<std::size_t> missing(row.size());
  const std::size_t count = table.data.shape()[0];
  for (std::size_t index = 0; index < count; ++index) {
    read_row(table.data, index, table.parts(), 1, row.data());
    for (std::size_t j = 0; j < row.size(); ++j) {
      if (std::isinf(row[j]))
        refuse("X contains infinity, in row ", index, " of channel ", j / table.parts());
      if (!std::isnan(row[j])) continue;
      ++missing[j];
      if (rows.empty() || rows.back() != index) rows.push_back(index);
    }
  }
  // Leaving out most rows for the sake of one dead channel would be no answer.
  const auto [fewest, most] = std::ranges::minmax_element(missing);
  if (2 * (*most - *fewest) > count - *fewest) {
    refuse("X contains NaN in ", *most, " of the ", count, " rows of channel ",
           (most - missing.begin()) / table.parts(), "; leave that channel out");
  }
  return rows;
}

SampleMoments moments_of(const Table& table) {
  if (table.samples() < 2) refuse("X has too few rows without NaN");
  return dispatch(active_isa(), [&](auto tag) { return Kernels<tag>::moments(table); });
}

}  // namespace

WhiteData::WhiteData(const ArrayView& data, std::vector<std::size_t> rows_out,
                     const SeparateOptions& options, int threads)
    : left_out(std::move(rows_out)) {
  const Table table = measure(data, options.differences, threads);
  choose_basis(table, options);
  const bool fixed_point =
      options.algorithm == IcaAlgorithm::kParallel || options.algorithm == IcaAlgorithm::kDeflation;
  // Single precision resolves a gradient of 1e-7, whatever the precision of the data.
  const bool single = options.tol.value_or(1) >= (fixed_point ? 1e-10 : 1e-7);
  recording = dispatch(active_isa(), [&](auto tag) {
    return Kernels<tag>::whitened(table, moments.mean, basis.to_white, options, single);
  });
  if (table.parts() == 1 || !options.whiten) return;
  Matrix of_parts = outer(product(basis.to_white, moments.of_parts), basis.to_white);
  if (is_improper(of_parts, table.samples()))
    recording = std::make_unique<CumulantRecording>(std::move(recording), std::move(of_parts));
}

Table WhiteData::measure(const ArrayView& data, bool differences, int threads) {
  Table table(data, false, left_out, threads);
  moments = moments_of(table);
  if (!moments.mean.allFinite()) {
    left_out = rows_with_nan(table);
    table = {data, false, left_out, threads};
    moments = moments_of(table);
  }
  if (!moments.covariance.allFinite()) refuse("X is too large to square");
  mean = moments.mean;
  covariance = moments.covariance;
  if (differences) {
    table = {data, true, left_out, threads};
    moments = moments_of(table);
  }
  return table;
}

void WhiteData::choose_basis(const Table& table, const SeparateOptions& options) {
  const std::size_t parts = table.parts();
  rank = mean.size();
  if (!options.whiten) {
    const Matrix identity = Matrix::Identity(rank, rank);
    basis = principal = {identity, identity, Vector::Ones(rank)};
    moments.mean = mean = Vector::Zero(rank);
    return;
  }
  const bool single = is_single(table.data.type());
  basis = whiten(moments.mean, moments.covariance, parts, single);
  if (single && !(basis.to_white.cwiseAbs().maxCoeff() < 1e37))
    refuse("X is too small for single precision; rescale it");
  rank = basis.to_white.rows();
  if (options.differences && whiten(mean, covariance, parts, single).to_white.rows() > rank)
    refuse("the differences of X lose a part of it, such as a steady ramp; fit on X itself");

  Index wanted = options.components.value_or(rank) * static_cast<Index>(parts);
  if (wanted < rank || options.variance_share) {
    const Vector units = units_of(basis, options.channel_types, parts);
    const auto [axes, variances] = on_principal_axes(basis, units, parts);
    if (options.variance_share)
      wanted = std::min(wanted, axes_for_share(variances, *options.variance_share, parts));
    if (wanted < rank) {
      basis = principal = {axes.to_white.topRows(wanted), axes.from_white.leftCols(wanted), units};
      return;
    }
  }
  principal = on_principal_axes(basis, Vector::Ones(mean.size()), parts).first;
  if (!options.start.empty()) basis = principal;
}

Matrix WhiteData::training_covariance() const {
  const Index size = mean.size();
  Matrix sum = Matrix::Zero(size, size);
  std::size_t samples = 0;
  for (std::size_t stretch = 0; stretch < Table::kStretches; stretch += 2) {
    sum += moments.by_stretch.middleCols(static_cast<Index>(stretch) * size, size);
    samples += recording->table().stretch(stretch).count;
  }
  return in_field(outer(product(basis.to_white, sum), basis.to_white), parts()) /
         static_cast<double>(samples);
}

void WhiteData::for_stretches(
    const Iterate& whole,
    const std::function<void(const Matrix&, const Matrix&, double)>& visit) const {
  const Table& table = recording->table();
  const auto samples = static_cast<double>(table.samples());
  const Index size = whole.w.rows();
  const Matrix unmixing = product(whole.w, basis.to_white) / std::sqrt(samples);
  const Matrix w = whole.w / samples;
  const Matrix with_x = product(unmixing, moments.by_stretch);
  for (Index stretch = 0; stretch < Index{Table::kStretches}; ++stretch) {
    const std::size_t count = table.stretch(stretch).count;
    if (count == 0) continue;
    visit(in_field(outer<double>(whole.means.by_stretch.middleCols(stretch * size, size), w),
                   parts()),
          in_field(outer<double>(with_x.middleCols(stretch * mean.size(), mean.size()), unmixing),
                   parts()),
          static_cast<double>(count) / samples);
  }
}

}  // namespace unmix::separation
