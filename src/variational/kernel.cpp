// The mixture's pass over the data, compiled once for each instruction set. Each component works
// about its own mean, so a far cluster or a sentinel costs the others no digits.
#include "simd/samples.h"
#include "simd/sweep.h"
#include "variational/assignment.h"
#include "variational/gaps.h"

UNMIX_KERNEL_BEGIN

using namespace variational;

constexpr std::size_t kPoints = 512;
constexpr double kLogTwoPi = 1.8378770664093454836;
using PointBlock = SampleBlock<double, kPoints>;
using W = Wide<double>;

/// |W (x - mean)|^2 for a block of points.
class Distances {
  /// Four rows of W by a bundle of points fill half the registers with sums.
  static constexpr std::size_t kRows = 4;

 public:
  Distances(const Matrix& whitener, const Vector& mean)
      : size_(mean.size()), is_diagonal_(whitener.cols() == 1) {
    const Index d = mean.size();
    packed_.reserve(is_diagonal_ ? 2 * d : d * (d + 3) / 2);
    for (Index first = 0, end = is_diagonal_ ? 1 : (d - 1) % Index{kRows} + 1; first < d;
         first = std::exchange(end, end + (is_diagonal_ ? 1 : Index{kRows}))) {
      const std::size_t bias = packed_.size();
      packed_.resize(bias + end - first);
      for (Index j = is_diagonal_ ? first : 0; j < end; ++j) {
        for (Index i = std::max(first, j); i < end; ++i) {
          packed_.push_back(whitener(i, is_diagonal_ ? 0 : j));
          packed_[bias + i - first] -= packed_.back() * mean[j];
        }
      }
    }
  }

  /// out = offset - distance / 2. A full W also writes the whitened points to `whitened`, if given.
  void operator()(const PointBlock& x, std::size_t count, double offset, double* out,
                  double* whitened = nullptr) const {
    if (is_diagonal_) return diagonal(x[0], count, offset, out);
    constexpr std::array kByFirstRows{&Distances::full<1>, &Distances::full<2>, &Distances::full<3>,
                                      &Distances::full<4>};
    (this->*kByFirstRows[(size_ - 1) % kRows])(x[0], count, offset, out, whitened);
  }

 private:
  void diagonal(const double* x, std::size_t count, double offset, double* out) const {
    for (const auto at : sweep<double>(count)) {
      W sum = 0;
      for (std::size_t j = 0; j < size_; ++j) {
        const W z = mul_add(at(x + j * PointBlock::kStride), packed_[2 * j + 1], packed_[2 * j]);
        sum = mul_add(z, z, sum);
      }
      at.put(out, mul_add(sum, -0.5, offset));
    }
  }

  template <std::size_t kFirstRows>
  void full(const double* x, std::size_t count, double offset, double* out,
            double* whitened) const {
    for (const auto at : sweep<double>(count)) {
      const double* next = packed_.data();
      W sum = 0;
      add_rows<kFirstRows>(x + at.offset, 0, next, sum, whitened, at);
      for (std::size_t first = kFirstRows; first < size_; first += kRows)
        add_rows<kRows>(x + at.offset, first, next, sum, whitened, at);
      at.put(out, mul_add(sum, -0.5, offset));
    }
  }

  template <std::size_t kCount>
  static HWY_INLINE void add_rows(const double* x, std::size_t first, const double*& next, W& sum,
                                  double* whitened, const Stretch<double, W>& at) {
    const auto here = sweep<double>(1);
    W z[kCount];
    UNMIX_FOR(r, 0, kCount) z[r] = *next++;
    for (std::size_t j = 0; j < first; ++j, x += PointBlock::kStride) {
      const W value = here(x);
      UNMIX_FOR(r, 0, kCount) z[r] = mul_add(value, *next++, z[r]);
    }
    UNMIX_FOR(c, 0, kCount) {
      const W value = here(x + c * PointBlock::kStride);
      UNMIX_FOR(r, c, kCount) z[r] = mul_add(value, *next++, z[r]);
      sum = mul_add(z[c], z[c], sum);
    }
    if (whitened == nullptr) return;
    UNMIX_FOR(r, 0, kCount) at.put(whitened + (first + r) * PointBlock::kStride, z[r]);
  }

  std::size_t size_;
  bool is_diagonal_;
  std::vector<double> packed_;  ///< For each group of rows: -W mean, and then W column by column
};

class AssignmentPass {
  struct Sums {
    void operator+=(const Sums& other) {
      moments += other.moments;
      entropy += other.entropy;
    }

    /// A column for each component, of the weighted products of (x - mean, 1): the lower triangle
    /// of their square, or each square, then each product with 1.
    Matrix moments;
    double entropy = 0;
  };

 public:
  AssignmentPass(const Points& points, const Components& components, bool full,
                 const PointOutputs& outputs)
      : points_(points),
        factors_(components.factors),
        outputs_(outputs),
        d_(points.dimensions()),
        full_(full && d_ > 1),
        collects_(outputs.responsibilities == nullptr && outputs.log_normalisers == nullptr) {
    const Wishart& first = *factors_[0].wishart;
    if (factors_.size() > 1 && first.whitener.cols() > 1 && factors_.back().wishart.get() == &first)
      shared_.emplace(first.whitener, Vector::Zero(points.dimensions()));
    for (const NormalWishart& factor : factors_) {
      const Wishart& wishart = *factor.wishart;
      const Matrix ones = Vector::Ones(shared_ ? points.dimensions() : 0);
      distances_.push_back(shared_ ? Distances(ones, wishart.whitener * factor.mean)
                                   : Distances(wishart.whitener, factor.mean));
      offsets_.push_back(components.log_weights[std::ssize(offsets_)] +
                         (wishart.expected_log_determinant -
                          static_cast<double>(d_) * (kLogTwoPi + 1 / factor.mean_precision) -
                          diagonal_of(wishart.precision).dot(points.covariance_floor)) /
                             2);
    }
  }

  Assignment run() const {
    const std::size_t samples = points_.size();
    const std::size_t moments = !collects_ ? 0 : full_ ? (d_ + 1) * (d_ + 1) : 2 * d_ + 1;
    // Each task has sums of its own, which a thousand points are needed to pay for.
    const std::size_t stretch = moments > 256 ? 2 * kPoints : kPoints;
    const Sums sums =
        sum_over_blocks(divide_up(samples, stretch),
                        static_cast<double>(stretch * factors_.size() * (2 * moments + 100)),
                        Sums{Matrix::Zero(static_cast<Index>(moments), std::ssize(factors_))},
                        points_.threads, [&](std::size_t index, Sums& sum) {
                          const std::size_t end = std::min(samples, (index + 1) * stretch);
                          for (std::size_t first = index * stretch; first < end; first += kPoints)
                            add_block(first, std::min(kPoints, end - first), sum);
                        });
    Assignment result{{}, sums.entropy};
    for (Index k = 0; collects_ && k < sums.moments.cols(); ++k)
      result.clouds.push_back(cloud_from(&sums.moments(0, k), factors_[k].mean));
    return result;
  }

 private:
  void add_block(std::size_t first, std::size_t count, Sums& sum) const {
    Scratch scratch;
    const PointBlock x(scratch, d_);
    const PointBlock work(scratch, full_ || shared_ ? 2 * d_ + 2 : 1);
    const PointBlock shares(scratch, factors_.size());
    Gaps gaps = load(first, count, x);
    write_log_odds(x, gaps, count, work, shares);

    double* const weights = scratch.take<double>(kPoints);
    std::fill_n(weights, padded<double>(count), 0);
    points_.weights != nullptr ? std::copy_n(points_.weights + first, count, weights)
                               : std::fill_n(weights, count, 1);
    double* const normalisers = scratch.take<double>(kPoints);
    sum.entropy += normalise(shares, weights, count, normalisers);
    if (outputs_.log_normalisers != nullptr)
      std::copy_n(normalisers, count, outputs_.log_normalisers + first);
    for (std::size_t k = 0; k < factors_.size(); ++k) {
      for (std::size_t i = 0; outputs_.responsibilities != nullptr && i < count; ++i)
        outputs_.responsibilities[(first + i) * factors_.size() + k] = shares[k][i];
      if (!collects_) continue;
      double* const moments = &sum.moments(0, static_cast<Index>(k));
      sum.entropy += add_gaps(gaps, factors_[k], shares[k], moments);
      full_ ? add_products(x, factors_[k].mean.data(), shares[k], count, work, moments)
            : add_squares(x, factors_[k].mean.data(), shares[k], count, moments);
    }
  }

  Gaps load(std::size_t first, std::size_t count, const PointBlock& x) const {
    load_samples(points_.data, first, count, x.rows);
    W squares = 0;
    for (std::size_t j = 0; j < d_; ++j) {
      const double centre = points_.centre.data()[j], inverse = 1 / points_.scale.data()[j];
      std::fill(x[j] + count, x[j] + padded<double>(count), centre);
      for (const auto at : sweep<double>(count)) {
        const W value = (at(x[j]) - centre) * inverse;
        at.put(x[j], value);
        squares = mul_add(value, value, squares);
      }
    }
    return total(squares) < 1e200 ? Gaps() : Gaps(x.rows, count);
  }

  void write_log_odds(const PointBlock& x, Gaps& gaps, std::size_t count,
                      const PointBlock& whitened, const PointBlock& shares) const {
    double corrections[kPoints];
    for (std::size_t k = 0; k < factors_.size(); ++k) {
      // Integrating a cell out takes back its share of the normaliser, and it carries no noise.
      for (std::size_t i = 0; i < gaps.size(); ++i) {
        const Matrix& precision = factors_[k].wishart->precision;
        corrections[i] = -gaps.impute(i, factors_[k]);
        for (const Index j : gaps.missing(i)) {
          corrections[i] +=
              kLogTwoPi + precision(j, precision.cols() > 1 ? j : 0) * points_.covariance_floor[j];
        }
      }
      // Tied components whiten the points once, unless each imputes them differently.
      if (shared_ && (k == 0 || gaps.size() > 0)) (*shared_)(x, count, 0, shares[k], whitened[0]);
      distances_[k](shared_ ? whitened : x, count, offsets_[k], shares[k]);
      for (std::size_t i = 0; i < gaps.size(); ++i) shares[k][gaps.point(i)] += corrections[i] / 2;
    }
  }

  /// From log-odds to weighted responsibilities. Returns their entropy.
  static double normalise(const PointBlock& shares, const double* weights, std::size_t count,
                          double* log_normalisers) {
    constexpr double kNegligible = -25;
    W entropy = 0;
    for (const auto at : sweep<double>(count)) {
      W peak = at(shares[0]);
      for (const double* row : shares.rows) peak = max(peak, at(row));
      W mass = 0, log_odds_below_peak = 0;
      for (double* row : shares.rows) {
        const W relative = at(row) - peak;
        // Where clusters are apart, a component is either the likeliest or negligible.
        const bool is_shared = any(-kNegligible / 2 > abs(relative - kNegligible / 2));
        const W share =
            select(relative > kNegligible, is_shared ? weight_of(relative, kNegligible) : 1, 0);
        at.put(row, share);
        mass += share;
        log_odds_below_peak = neg_mul_add(share, relative, log_odds_below_peak);
      }
      const W log_mass = log(mass);
      const W factor = at(weights) / mass;
      at.put(log_normalisers, peak + log_mass);
      entropy += mul_add(log_mass, at(weights), log_odds_below_peak * factor);
      for (double* row : shares.rows) at.put(row, at(row) * factor);
    }
    return total(entropy);
  }

  /// Imputes the points that the component has a share of, and adds the covariance of their gaps.
  /// Returns the entropy of those.
  double add_gaps(Gaps& gaps, const NormalWishart& factor, const double* shares,
                  double* moments) const {
    double entropy = 0;
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      const double share = shares[gaps.point(i)];
      if (share == 0) continue;
      const std::span<const Index> missing = gaps.missing(i);
      entropy += share / 2 *
                 (static_cast<double>(missing.size()) * (kLogTwoPi + 1) - gaps.impute(i, factor));
      for (std::size_t a = 0; a < missing.size(); ++a) {
        for (std::size_t b = full_ ? 0 : a; b <= a; ++b) {
          moments[missing[a] + (full_ ? missing[b] * (d_ + 1) : 0)] +=
              share * (gaps.covariance(a, b) - (a == b ? points_.covariance_floor[missing[a]] : 0));
        }
      }
    }
    return entropy;
  }

  void add_squares(const PointBlock& x, const double* mean, const double* shares, std::size_t count,
                   double* moments) const {
    W mass = 0;
    for (const auto at : sweep<double>(count)) mass += at(shares);
    moments[2 * d_] += total(mass);
    for (std::size_t j = 0; j < d_; ++j) {
      W first = 0, second = 0;
      for (const auto at : sweep<double>(count)) {
        const W offset = at(x[j]) - mean[j];
        const W weighted = offset * at(shares);
        first += weighted;
        second = mul_add(weighted, offset, second);
      }
      moments[j] += total(second);
      moments[d_ + j] += total(first);
    }
  }

  /// Where clusters are apart a component has a share of few points, and gathers only those.
  void add_products(const PointBlock& x, const double* mean, const double* shares,
                    std::size_t count, const PointBlock& work, double* moments) const {
    const RowList<double> offsets = work.rows.first(d_ + 1), weighted = work.rows.last(d_ + 1);
    using V = Lane<double>;
    std::uint64_t masks[kPoints / 64] = {};
    std::size_t size = 0;
    for (std::size_t first = 0; first < count; first += 64) {
      std::uint64_t mask = 0;
      for (const auto at : sweep<double, V>(std::min<std::size_t>(64, count - first))) {
        std::uint8_t bits[8];
        hn::StoreMaskBits(V::Tag{}, (at(shares + first) > 0).raw, bits);
        mask |= std::uint64_t{bits[0]} << at.offset;
      }
      masks[first / 64] = mask;
      size += std::popcount(mask);
    }
    if (size == 0) return;
    const bool gathers = 2 * size < count;
    if (gathers) {
      std::size_t held[kPoints], *next = held;
      for (std::size_t word = 0; word < kPoints / 64; ++word) {
        for (std::uint64_t mask = masks[word]; mask != 0; mask &= mask - 1)
          *next++ = 64 * word + std::countr_zero(mask);
      }
      const std::size_t whole = round_up(size, 4);
      std::fill(next, held + whole, held[0]);
      const auto gather = [&](const double* from, double* to) {
        // The rest of the last bundle must be finite, and have no share.
        sweep<double>(1).put(to + (size - 1) / kElements<W> * kElements<W>, 0);
        for (std::size_t i = 0; i < whole; i += 4) {
          UNMIX_FOR(n, 0, 4) to[i + n] = from[held[i + n]];
        }
      };
      for (std::size_t j = 0; j < d_; ++j) gather(x[j], offsets[j]);
      gather(shares, weighted[d_]);
      std::fill(weighted[d_] + size, weighted[d_] + whole, 0);
      count = size;
    }
    const double* const values = gathers ? offsets[0] : x[0];
    double *const plain = offsets[0], *const scaled = weighted[0];
    const std::size_t last = d_ * PointBlock::kStride;
    for (const auto at : sweep<double>(count)) {
      const W share = at(gathers ? scaled + last : shares);
      for (std::size_t j = 0, row = 0; row < last; ++j, row += PointBlock::kStride) {
        const W offset = at(values + row) - mean[j];
        at.put(plain + row, offset);
        at.put(scaled + row, offset * share);
      }
      at.put(plain + last, 1);
      at.put(scaled + last, share);
    }
    correlate<double>(weighted, offsets, count, moments, true);
  }

  Cloud cloud_from(const double* moments, const Vector& origin) const {
    const Index d = origin.size();
    const Index step = full_ ? d + 1 : 1;
    const double count = moments[d + d * step];
    Cloud cloud{count, origin, Matrix::Zero(d, full_ ? d : 1)};
    if (count == 0) return cloud;
    const double* const sums = moments + d;
    for (Index j = 0; j < d; ++j) {
      const double shift = sums[j * step] / count;
      cloud.mean[j] += shift;
      // The margin covers the rounding of this difference, when the mean has moved far.
      const double square = moments[full_ ? j + j * step : j];
      cloud.scatter(j, full_ ? j : 0) = square - shift * sums[j * step] + 1e-13 * std::abs(square) +
                                        count * points_.covariance_floor[j];
      for (Index i = j + 1; full_ && i < d; ++i)
        cloud.scatter(i, j) = cloud.scatter(j, i) = moments[i + j * step] - shift * sums[i * step];
    }
    return cloud;
  }

  const Points& points_;
  const std::vector<NormalWishart>& factors_;
  PointOutputs outputs_;
  std::size_t d_;
  bool full_;
  bool collects_;
  std::optional<Distances> shared_;  ///< If the components are tied; theirs then follow it
  std::vector<Distances> distances_;
  std::vector<double> offsets_;
};

double approach(const Matrix& values, const double* weights, const Vector& centre,
                const double* nearest, double* out) {
  const Index rows = values.rows(), columns = values.cols();
  const double *const x = values.data(), *const mean = centre.data();
  W sum = 0;
  for (const auto at : sweep<double>(rows)) {
    W distance = 0;
    for (Index j = 0; j < columns; ++j) {
      const W offset = at(x + j * rows) - mean[j];
      const W square = offset * offset;
      distance += select(square > 0, square, 0);
    }
    distance = min(distance * at(weights), at(nearest));
    at.put(out, distance);
    sum += distance;
  }
  return total(sum);
}

UNMIX_KERNEL_END

namespace unmix::variational {

template <Isa kIsa>
Assignment Kernels<kIsa>::assign(const Points& points, const Components& components, bool full,
                                 const PointOutputs& outputs) {
  return HWY_NAMESPACE::AssignmentPass(points, components, full, outputs).run();
}

template <Isa kIsa>
double Kernels<kIsa>::approach(const Matrix& values, const Vector& weights, const Vector& centre,
                               const Vector& nearest, Vector& out) {
  return HWY_NAMESPACE::approach(values, weights.data(), centre, nearest.data(), out.data());
}

template struct Kernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix::variational
