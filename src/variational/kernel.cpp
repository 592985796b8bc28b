// The mixture's pass over the data, compiled once for each instruction set.
#include "simd/samples.h"
#include "simd/sweep.h"
#include "variational/points.h"

UNMIX_KERNEL_BEGIN

using namespace variational;

class AssignmentPass {
  static constexpr std::size_t kBlock = 256;
  /// Features are made this many at a time, so that many dimensions do not overflow the cache.
  static constexpr std::size_t kChunk = 96;
  using Block = SampleBlock<double, kBlock>;
  using W = Wide<double>;

 public:
  AssignmentPass(const Points& points, const Matrix& coefficients, double* responsibilities)
      : points_(points),
        coefficients_(rows_of<double>(coefficients)),
        components_(coefficients.rows()),
        responsibilities_(responsibilities) {
    // Row D of a block is ones, which makes every feature a product of two rows.
    const auto ones = static_cast<std::size_t>(points.dimensions());
    factors_.emplace_back(ones, ones);
    for (std::size_t i = 0; i < ones; ++i) factors_.emplace_back(i, ones);
    for (std::size_t i = 0; i < ones; ++i) factors_.emplace_back(i, i);
    for (std::size_t j = 0; points.crossed && j < ones; ++j) {
      for (std::size_t i = j + 1; i < ones; ++i) factors_.emplace_back(i, j);
    }
  }

  Assignment run() const {
    const std::size_t samples = points_.data.shape()[0];
    return sum_over_blocks(
        divide_up(samples, kBlock),
        static_cast<double>(kBlock * components_ * (8 * factors_.size() + 100)),
        Assignment{Matrix::Zero(static_cast<Index>(components_),
                                responsibilities_ != nullptr ? 0 : points_.features())},
        points_.threads, [&](std::size_t block, Assignment& sum) {
          add_block(block * kBlock, std::min(kBlock, samples - block * kBlock), sum);
        });
  }

 private:
  void add_block(std::size_t first, std::size_t count, Assignment& sum) const {
    Scratch scratch;
    const auto dimensions = static_cast<std::size_t>(points_.dimensions());
    const Block x(scratch, dimensions + 1);
    const Block features(scratch, std::min(kChunk, factors_.size()));
    const Block shares(scratch, components_);
    double** const left = scratch.take<double*>(components_);
    load_samples(points_.data, first, count, x.rows.first(dimensions));
    std::fill_n(x[dimensions], kBlock, 1);
    for (std::size_t j = 0; j < dimensions; ++j) {
      const double centre = points_.centre.data()[j], inverse = 1 / points_.scale.data()[j];
      for (const auto at : sweep<double>(count)) at.put(x[j], (at(x[j]) - centre) * inverse);
    }

    for (std::size_t next = 0; next < factors_.size(); next += kChunk) {
      for (std::size_t k = 0; k < components_; ++k) left[k] = coefficients_[k] + next;
      const std::size_t made = make_features(x, next, count, features);
      multiply<double>({left, components_}, {features[0], made, count, Block::kStride}, shares.rows,
                       {.accumulate = next > 0});
    }
    double* const weights = scratch.take<double>(kBlock);
    std::fill_n(weights, kBlock, 0);
    points_.weights != nullptr ? std::copy_n(points_.weights + first, count, weights)
                               : std::fill_n(weights, count, 1);
    sum.log_normaliser += normalise(shares, weights, count);
    if (responsibilities_ != nullptr) {
      for (std::size_t i = 0; i < count * components_; ++i)
        responsibilities_[first * components_ + i] = shares[i % components_][i / components_];
      return;
    }
    for (std::size_t next = 0; next < factors_.size(); next += kChunk) {
      const std::size_t made =
          factors_.size() > kChunk ? make_features(x, next, count, features) : factors_.size();
      correlate<double>(shares.rows, features.rows.first(made), count,
                        sum.statistics.data() + next * components_);
    }
  }

  std::size_t make_features(const Block& x, std::size_t first, std::size_t count,
                            const Block& features) const {
    const std::size_t made = std::min(kChunk, factors_.size() - first);
    for (std::size_t f = 0; f < made; ++f) {
      const auto [i, j] = factors_[first + f];
      const Lane<double> blur = i == j && first + f > 0 ? points_.blur.data()[i] : 0;
      const double* const a = x[i];
      const double* const b = x[j];
      double* const feature = features[f];
      for (const auto at : sweep<double>(count)) at.put(feature, mul_add(at(a), at(b), blur));
    }
    return made;
  }

  /// From log-weights to weighted responsibilities. Returns the weighted sum of the normalisers.
  static double normalise(const Block& shares, const double* weights, std::size_t count) {
    constexpr double kNegligible = -45;
    W sum = 0;
    for (const auto at : sweep<double>(count)) {
      W peak = at(shares[0]);
      for (const double* row : shares.rows) peak = max(peak, at(row));
      W mass = 0;
      for (double* row : shares.rows) {
        const W relative = at(row) - peak;
        const W share = select(relative > kNegligible, exp(relative), 0);
        at.put(row, share);
        mass += share;
      }
      sum = mul_add(peak + log(mass), at(weights), sum);
      const W factor = at(weights) / mass;
      for (double* row : shares.rows) at.put(row, at(row) * factor);
    }
    return total(sum);
  }

  const Points& points_;
  Rows<double> coefficients_;
  std::size_t components_;
  double* responsibilities_;
  std::vector<std::pair<std::size_t, std::size_t>> factors_;
};

UNMIX_KERNEL_END

namespace unmix::variational {

template <Isa kIsa>
Assignment Kernels<kIsa>::assign(const Points& points, const Matrix& coefficients,
                                 double* responsibilities) {
  return HWY_NAMESPACE::AssignmentPass(points, coefficients, responsibilities).run();
}

template struct Kernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix::variational
