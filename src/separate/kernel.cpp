// The passes over the data, compiled once for each instruction set.
#include "core/large_memory.h"
#include "separate/scores.h"
#include "simd/samples.h"

UNMIX_KERNEL_BEGIN

constexpr std::size_t kBlock = Recording::kBlock;
template <class T>
using Block = SampleBlock<T, kBlock>;

std::size_t samples_in(const Table& table, std::size_t block) {
  return std::min(kBlock, table.samples() - block * kBlock);
}

/// Loads a block less `centre`, in the data's own precision `S`, with zeros past its end.
template <class S>
void load_centred(const Table& table, std::size_t block, const Vector& centre,
                  const Block<S>& out) {
  Scratch scratch;
  const std::size_t count = samples_in(table, block);
  load_samples(table.data, block * kBlock + (table.differences ? 1 : 0), count, out.rows);
  const Block<S> before(scratch, table.differences ? table.rows() : 0);
  if (table.differences) load_samples(table.data, block * kBlock, count, before.rows);
  for (std::size_t j = 0; j < table.rows(); ++j) {
    if (table.differences) combine<S>(1, out[j], -1, before[j], count, out[j]);
    const Lane<S> shift = centre[static_cast<Index>(j)];
    for (const auto at : sweep<S>(count)) at.put(out[j], at(out[j]) - shift);
    std::fill(out[j] + count, out[j] + padded<float>(count), 0);
  }
}

template <class From, class To>
void convert(RowList<From> from, std::size_t count, RowList<To> to) {
  for (std::size_t j = 0; j < from.size(); ++j) {
    for (std::size_t s = 0; s < count; ++s) to[j][s] = static_cast<To>(from[j][s]);
    std::fill(to[j] + count, to[j] + padded<float>(count), 0);
  }
}

/// Sums are taken in double precision about a first guess of the mean, so nothing cancels.
template <class S>
SampleMoments moments_of(const Table& table) {
  const std::size_t rows = table.rows();
  const auto size = static_cast<Index>(rows);
  Vector centre = Vector::Zero(size);
  {
    Scratch scratch;
    const Block<S> first(scratch, rows);
    const std::size_t count = std::min<std::size_t>(samples_in(table, 0), 32);
    load_centred(table, 0, centre, first);
    for (Index j = 0; j < size; ++j) {
      std::nth_element(first[j], first[j] + count / 2, first[j] + count,
                       [](S a, S b) { return std::isnan(b) ? !std::isnan(a) : a < b; });
      centre[j] = first[j][count / 2];
    }
  }
  // A row of ones gives the sums.
  const Matrix sums = sum_over_blocks(divide_up(table.samples(), kBlock),
                                      static_cast<double>(kBlock * rows * (rows + 20)),
                                      Matrix::Zero(size + 1, size + 1).eval(), table.threads,
                                      [&](std::size_t block, Matrix& sum) HWY_ATTR {
                                        Scratch scratch;
                                        const std::size_t count = samples_in(table, block);
                                        const Block<double> wide(scratch, rows + 1);
                                        const Block<S> loaded(scratch, rows);
                                        load_centred(table, block, centre, loaded);
                                        convert<S, double>(loaded.rows, count, wide.rows);
                                        std::fill_n(wide[rows], kBlock, 1);
                                        correlate(wide.rows, wide.rows, count, sum.data(), true);
                                      }) /
                      static_cast<double>(table.samples());
  const Vector offset = sums.row(size).head(size);
  const Matrix covariance =
      Matrix(sums.topLeftCorner(size, size).template selfadjointView<Eigen::Lower>()) -
      offset * offset.transpose();
  if (table.parts() == 1) return {centre + offset, covariance, {}};
  return {centre + offset, as_real(as_complex(covariance)), covariance};
}

/// `S` is the precision of the data, and `T` that of the iteration.
template <class S, class T>
class WhitenedRecording final : public Recording {
 public:
  WhitenedRecording(const Table& table, const Vector& mean, const Matrix& to_white,
                    const SeparateOptions& options)
      : table_(table),
        options_(options),
        mean_(mean),
        to_white_(rows_of<S>(to_white)),
        rows_(to_white.rows()) {
    if (options.streams) return;
    kept_ = uninitialised<T>(blocks() * rows_ * Block<T>::kStride);
    sum_over_blocks(blocks(), cost(table.rows()), 0, table.threads, [&](std::size_t block, int&) {
      Scratch scratch;
      whiten(block, kept(scratch, block));
    });
  }

  std::size_t blocks() const override { return divide_up(table_.samples(), kBlock); }

  Expectations expect(const Matrix& w, const std::vector<Score>& scores,
                      const Pass& pass) const override {
    const Rows<T> weights = rows_of<T>(w);
    const Expectations zero{Matrix::Zero(w.rows(), pass.curvature ? w.rows() : w.cols()),
                            Vector::Zero(w.rows()), Vector::Zero(w.rows())};
    Expectations sums = sum_over_blocks(
        divide_up(std::min(pass.end, blocks()) - pass.first, pass.stride), 2 * cost(w.rows()), zero,
        options_.score ? 1 : table_.threads, [&](std::size_t index, Expectations& sum) {
          add_block(pass.first + index * pass.stride, weights, scores, pass.curvature, sum);
        });
    sums.product /= sums.samples;
    sums.slope /= sums.samples;
    sums.energy /= sums.samples;
    if (table_.parts() == 2 && !pass.curvature) sums.product = as_real(as_complex(sums.product));
    return sums;
  }

 private:
  double cost(std::size_t rows) const {
    return static_cast<double>(kBlock * rows * (2 * rows_ + 40));
  }

  Block<T> kept(Scratch& scratch, std::size_t block) const {
    return {kept_.get() + block * rows_ * Block<T>::kStride, scratch.take<T*>(rows_), rows_};
  }

  void whiten(std::size_t block, const Block<T>& out) const {
    Scratch scratch;
    const std::size_t count = samples_in(table_, block);
    const Block<S> centred(scratch, table_.rows());
    load_centred(table_, block, mean_, centred);
    if constexpr (std::is_same_v<S, T>) {
      multiply<S>(to_white_.all(), centred.panels(count), out.rows);
    } else {
      const Block<S> white(scratch, rows_);
      multiply<S>(to_white_.all(), centred.panels(count), white.rows);
      convert<S, T>(white.rows, count, out.rows);
    }
  }

  /// The product, the nonlinearity and the sums, while the block is in cache.
  void add_block(std::size_t block, const Rows<T>& w, const std::vector<Score>& scores,
                 bool curvature, Expectations& sum) const {
    Scratch scratch;
    const std::size_t count = samples_in(table_, block);
    const std::size_t parts = table_.parts();
    const Block<T> z = kept_ ? kept(scratch, block) : Block<T>(scratch, rows_);
    if (!kept_) whiten(block, z);
    const Block<T> u(scratch, w.all().size());
    const Block<T> g = curvature ? Block<T>(scratch, u.rows.size()) : u;
    multiply<T>(w.all(), z.panels(count), u.rows);
    if (scores[0].shape == Score::kCallers) {
      call_score(u, count, sum);
    } else {
      for (std::size_t i = 0; i < u.rows.size(); i += parts) {
        apply_score(scores[i % scores.size()], &u.rows[i], &g.rows[i], parts, count, curvature,
                    sum.slope.data() + i, sum.energy.data() + i);
      }
    }
    correlate(g.rows, curvature ? u.rows : z.rows, count, sum.product.data());
    sum.samples += static_cast<double>(count);
  }

  void call_score(const Block<T>& u, std::size_t count, Expectations& sum) const {
    Matrix values(count, u.rows.size());
    Vector slopes(u.rows.size());
    for (Index i = 0; i < values.cols(); ++i) std::copy_n(u[i], count, &values(0, i));
    options_.score({values.data(), count * u.rows.size()}, {slopes.data(), u.rows.size()});
    for (Index i = 0; i < values.cols(); ++i) std::copy_n(&values(0, i), count, u[i]);
    sum.slope += slopes * count;
    sum.energy += values.colwise().squaredNorm();
  }

  Table table_;
  const SeparateOptions& options_;
  Vector mean_;
  Rows<S> to_white_;
  std::size_t rows_;
  Uninitialised<T> kept_;
};

UNMIX_KERNEL_END

namespace unmix::separation {

template <Isa kIsa>
SampleMoments Kernels<kIsa>::moments(const Table& table) {
  return is_single(table.data.type()) ? HWY_NAMESPACE::moments_of<float>(table)
                                      : HWY_NAMESPACE::moments_of<double>(table);
}

template <Isa kIsa>
std::unique_ptr<Recording> Kernels<kIsa>::whitened(const Table& table, const Vector& mean,
                                                   const Matrix& to_white,
                                                   const SeparateOptions& options, bool single) {
  using HWY_NAMESPACE::WhitenedRecording;
  if (is_single(table.data.type()) && single)
    return std::make_unique<WhitenedRecording<float, float>>(table, mean, to_white, options);
  if (single)
    return std::make_unique<WhitenedRecording<double, float>>(table, mean, to_white, options);
  return std::make_unique<WhitenedRecording<double, double>>(table, mean, to_white, options);
}

template struct Kernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix::separation
