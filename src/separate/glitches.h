// A few wild samples can own the covariance, and so ruin the whitening and the fit. Distance alone
// does not tell them from signal. A glitch is far from the rest, and also
//
//   - abrupt, which a blink is not;
//   - in more than one source, unlike the tail of an impulsive source;
//   - without a direction that recurs and that the channels have room for, unlike a heartbeat.
#pragma once

#include <numeric>

#include "core/read.h"
#include "separate/whitening.h"

namespace unmix::separation {

/// A direction that recurs this often is no accident.
inline constexpr double kOften = 12;

/// Successive samples that are all out of the ordinary.
struct Excursion {
  Table::Span samples;
  FarSample peak;
  double energy = 0;  ///< The sum of |z|^2
};

struct Glitch {
  std::vector<std::size_t> rows;
  Vector peak;  ///< Its farthest sample, in the data's own units
  /// The excursions in its direction, counting itself.
  double recurrences;
};

inline std::vector<std::size_t> indices_of(const Table::Span& span) {
  std::vector<std::size_t> indices(span.count);
  std::iota(indices.begin(), indices.end(), span.first);
  return indices;
}

/// Samples in the data's own units, a column each.
inline Matrix read_samples(const Table& table, const std::vector<std::size_t>& samples) {
  Matrix values(table.variables(), samples.size());
  Vector before(values.rows());
  for (Index k = 0; k < values.cols(); ++k) {
    const std::size_t row = table.rows_from(samples[k]).first;
    read_row(table.data, row, table.parts(), 1, &values(0, k));
    if (!table.differences) continue;
    read_row(table.data, row - 1, table.parts(), 1, before.data());
    values.col(k) -= before;
  }
  return values;
}

inline Matrix whitened(const WhiteData& data, const Matrix& samples) {
  return product<double>(data.basis.to_white, samples.colwise() - data.moments.mean);
}

inline Matrix white_samples(const WhiteData& data, const Table::Span& span) {
  return whitened(data, read_samples(data.recording->table(), indices_of(span)));
}

/// What |z|^2 seldom passes in this many dimensions, if no source is large.
inline double ordinary_square_norm(Index size) {
  return static_cast<double>(size) + 3 * std::sqrt(2 * size);
}

/// The power of each column of z along the column `line`. A complex line takes any phase.
inline Eigen::ArrayXd power_along(const Vector& line, const Matrix& z, std::size_t parts) {
  Matrix axes = line.normalized().replicate(1, static_cast<Index>(parts));
  for (Index i = 0; parts == 2 && i < line.size(); i += 2)
    axes.block<2, 1>(i, 1) = Eigen::Vector2d(-axes(i + 1, 0), axes(i, 0));
  return inner(z, axes).rowwise().squaredNorm();
}

inline std::vector<Excursion> excursions_of(const std::vector<FarSample>& samples) {
  std::vector<Excursion> found;
  for (const FarSample& sample : samples) {
    if (found.empty() || found.back().samples.first + found.back().samples.count != sample.index)
      found.push_back({{sample.index, 0}, sample});
    ++found.back().samples.count;
    found.back().energy += sample.square_norm;
    if (sample.square_norm > found.back().peak.square_norm) found.back().peak = sample;
  }
  return found;
}

/// Whether it rises or falls by a third of its peak in one step.
inline bool is_abrupt(const WhiteData& data, const Excursion& excursion) {
  const Table& table = data.recording->table();
  const auto [first, count] = excursion.samples;
  if (count < 3) return true;
  const std::size_t before = first - (first > 0 ? 1 : 0);
  const std::size_t end = std::min(first + count + 1, table.samples());
  const Matrix z = white_samples(data, {before, end - before});
  const Index steps = z.cols() - 1;
  return 9 * (z.rightCols(steps) - z.leftCols(steps)).colwise().squaredNorm().maxCoeff() >
         excursion.peak.square_norm;
}

/// The rows of the data behind these samples.
inline std::vector<std::size_t> rows_behind(const Table& table, const Table::Span& samples) {
  std::vector<std::size_t> rows;
  for (const std::size_t s : indices_of(samples)) {
    const std::size_t row = table.rows_from(s).first;
    if (table.differences && (rows.empty() || rows.back() != row - 1)) rows.push_back(row - 1);
    rows.push_back(row);
  }
  return rows;
}

/// The glitches that stand out in these data; the largest can hide others. There are none unless
/// together they move the covariance by a good part of its sampling error.
inline std::vector<Glitch> find_glitches(const WhiteData& data) {
  constexpr double kClearlyOut = 25;  // Five standard deviations, squared
  constexpr double kLongShare = 0.1;  // Of the variance in its direction
  constexpr std::size_t kMostCompared = 4096;
  const Table& table = data.recording->table();
  const auto samples = static_cast<double>(table.samples());
  const Index size = data.basis.to_white.rows();
  const double ordinary = ordinary_square_norm(size);
  const double far = static_cast<double>(2 * size) + std::max(100.0, std::sqrt(samples));
  const std::vector<Excursion> excursions =
      excursions_of(data.recording->beyond(static_cast<double>(2 * size) + kClearlyOut));
  std::vector<Excursion> suspects;
  std::ranges::copy_if(excursions, std::back_inserter(suspects), [&](const Excursion& each) {
    // A long one, such as a spell of saturation, hides its own distance in the covariance.
    const auto is_long = [&] {
      return each.energy > kLongShare * samples &&
             power_along(white_samples(data, {each.peak.index, 1}),
                         white_samples(data, each.samples), table.parts())
                     .sum() > kLongShare * samples;
    };
    return (each.peak.square_norm > far || is_long()) && is_abrupt(data, each);
  });
  if (suspects.empty()) return {};

  const std::size_t stride = divide_up(excursions.size(), kMostCompared);
  std::vector<std::size_t> peaks;
  for (std::size_t k = 0; k < excursions.size(); k += stride)
    peaks.push_back(excursions[k].peak.index);
  const Matrix others = whitened(data, read_samples(table, peaks));
  const Eigen::ArrayXd norms = others.colwise().squaredNorm();
  std::vector<Glitch> glitches;
  Matrix harm = Matrix::Zero(size, size);
  for (const Excursion& suspect : suspects) {
    const Matrix peak = read_samples(table, {suspect.peak.index});
    const Matrix z = whitened(data, peak);
    const Eigen::ArrayXd along = power_along(z, others, table.parts());
    const auto aligned =
        along > kClearlyOut && norms - along < ordinary * (1 + norms / suspect.peak.square_norm);
    const auto recurrences = static_cast<double>(std::max<Index>(aligned.count(), 1) * stride);
    // The tail of a source is common, and holds only the lesser part of its variance.
    const double share =
        (aligned && norms > far).select(along, 0).sum() * static_cast<double>(stride) / samples;
    if (recurrences >= std::max(kOften, samples / 2000) && share < 0.5) continue;
    glitches.push_back({rows_behind(table, suspect.samples), peak, recurrences});
    const Matrix all = white_samples(data, suspect.samples);
    harm += outer(all, all);
  }
  if (2 * harm.norm() < static_cast<double>(size) * std::sqrt(samples)) return {};
  return glitches;
}

/// Whether the fit `w`, which did not see the glitch, shows it to be signal after all: either one
/// of its sources accounts for it, or it recurs where there is room for a source. That is in
/// components that hold only Gaussian noise, or in dimensions that the data lost with the glitches.
inline bool is_signal(const Glitch& glitch, const WhiteData& data, const Matrix& w,
                      const Eigen::Array<bool, Eigen::Dynamic, 1>& identifiable, bool lost_rank) {
  const auto parts = static_cast<Index>(data.parts());
  const Eigen::ArrayXd powers = product(w, whitened(data, glitch.peak))
                                    .reshaped(parts, w.rows() / parts)
                                    .colwise()
                                    .squaredNorm();
  const Eigen::ArrayXd in_sources = identifiable.select(powers, 0);
  const bool recurs = glitch.recurrences >= 3;
  if (recurs && (lost_rank || 2 * in_sources.sum() < powers.sum())) return true;
  if (glitch.recurrences >= kOften && !identifiable.all()) return true;
  const double fit_error = 10 * static_cast<double>(powers.size()) /
                           static_cast<double>(data.recording->table().samples());
  const double leak = recurs ? 0.05 : std::min(fit_error, 0.01);
  return powers.sum() - in_sources.maxCoeff() <
         2 * ordinary_square_norm(w.rows()) + leak * in_sources.maxCoeff();
}

}  // namespace unmix::separation
