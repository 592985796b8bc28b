// The passes over the data, compiled once for each instruction set.
#include "core/large_memory.h"
#include "separate/scores.h"
#include "simd/samples.h"

UNMIX_KERNEL_BEGIN

constexpr std::size_t kStretches = Table::kStretches;
template <class T>
using Block = SampleBlock<T, Table::kBlock>;

/// Runs `task(0)` ... `task(count - 1)`, on other threads too if they have enough to do.
void share_out(std::size_t count, double operations, int threads,
               const std::function<void(std::size_t)>& task) {
  constexpr double kWorthSharing = 8e6;
  if (operations >= kWorthSharing) return run_tasks(count, 0, {.threads = threads}, task);
  for (std::size_t index = 0; index < count; ++index) task(index);
}

/// Loads the rows that lie `back` before these samples' own, and closes the gaps between them.
template <class S>
void load_rows_of(const Table& table, const Table::Span& samples, std::size_t back,
                  RowList<S> out) {
  if (const Table::Span rows = table.rows_from(samples.first); rows.count >= samples.count)
    return load_samples(table.data, rows.first - back, samples.count, out);
  Scratch scratch;
  const Block<S> piece(scratch, out.size());
  for (std::size_t done = 0; done < samples.count;) {
    const Table::Span rows = table.rows_from(samples.first + done);
    const std::size_t count = std::min(rows.count, samples.count - done);
    load_samples(table.data, rows.first - back, count, piece.rows);
    for (std::size_t j = 0; j < out.size(); ++j) std::copy_n(piece[j], count, out[j] + done);
    done += count;
  }
}

/// Loads samples less `centre`, in the data's own precision `S`.
template <class S>
void load_centred(const Table& table, const Table::Span& samples, const Vector& centre,
                  const Block<S>& out) {
  Scratch scratch;
  load_rows_of(table, samples, 0, out.rows);
  const Block<S> before(scratch, table.differences ? table.variables() : 0);
  if (table.differences) load_rows_of(table, samples, 1, before.rows);
  for (std::size_t j = 0; j < table.variables(); ++j) {
    S* const row = out[j];
    if (table.differences) combine<S>(1, row, -1, before[j], samples.count, row);
    const Lane<S> shift = centre[static_cast<Index>(j)];
    for (const auto at : sweep<S>(samples.count)) at.put(row, at.only(at(row) - shift));
  }
}

/// Zeros follow the `count` values, as far as a sweep in either precision reads.
template <class From, class To>
void convert(RowList<From> from, std::size_t count, RowList<To> to) {
  const std::size_t end = round_up(count, kElements<Wide<float>>);
  for (std::size_t j = 0; j < from.size(); ++j) {
    std::copy_n(from[j], count, to[j]);
    std::fill(to[j] + count, to[j] + end, 0);
  }
}

/// The median of the first few samples.
template <class S>
Vector rough_centre(const Table& table) {
  Scratch scratch;
  Vector centre = Vector::Zero(static_cast<Index>(table.variables()));
  const Block<S> first(scratch, table.variables());
  const std::size_t count = std::min<std::size_t>(table.samples(), 32);
  load_centred(table, {0, count}, centre, first);
  for (Index j = 0; j < centre.size(); ++j) {
    std::nth_element(first[j], first[j] + count / 2, first[j] + count,
                     [](S a, S b) { return std::isnan(b) ? !std::isnan(a) : a < b; });
    centre[j] = first[j][count / 2];
  }
  return centre;
}

/// Sums are taken in double precision about a first guess of the mean, so nothing cancels.
template <class S>
SampleMoments moments_of(const Table& table) {
  const std::size_t rows = table.variables();
  const auto size = static_cast<Index>(rows);
  const auto stretches = static_cast<Index>(kStretches);
  const Vector centre = rough_centre<S>(table);
  Matrix products = Matrix::Zero(size, size * stretches);
  Matrix sums = Matrix::Zero(size, stretches);
  const auto add_stretch = [&](std::size_t stretch) HWY_ATTR {
    Scratch scratch;
    const Block<S> loaded(scratch, rows);
    const Block<double> widened(scratch, std::is_same_v<S, double> ? 0 : rows);
    for (std::size_t position = 0; position < table.blocks_in(stretch); ++position) {
      const Table::Span block = table.block(stretch, position);
      load_centred(table, block, centre, loaded);
      RowList<double> x = widened.rows;
      if constexpr (std::is_same_v<S, double>) {
        x = loaded.rows;
      } else {
        convert(loaded.rows, block.count, x);
      }
      correlate(x, x, block.count, products.data() + stretch * rows * rows, true);
      for (std::size_t j = 0; j < rows; ++j) {
        Wide<double> sum = 0;
        for (const auto at : sweep<double>(block.count)) sum += at(x[j]);
        sums.data()[stretch * rows + j] += total(sum);
      }
      if (position % 16 == 15) heartbeat();
    }
  };
  share_out(kStretches, static_cast<double>(table.samples() * rows * (rows + 20)), table.threads,
            std::cref(add_stretch));

  const auto samples = static_cast<double>(table.samples());
  const Vector offset = sums.rowwise().sum() / samples;
  Matrix covariance = Matrix::Zero(size, size);
  for (Index stretch = 0; stretch < stretches; ++stretch) {
    auto own = products.middleCols(stretch * size, size);
    const auto count = static_cast<double>(table.stretch(stretch).count);
    for (Index j = 0; j < size; ++j) {
      for (Index i = j; i < size; ++i) {
        own(j, i) = own(i, j) +=
            (count * offset[i] - sums(i, stretch)) * offset[j] - offset[i] * sums(j, stretch);
      }
    }
    covariance += own / samples;
  }
  return {centre + offset, in_field(covariance, table.parts()),
          table.parts() == 2 ? covariance : Matrix(), std::move(products)};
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
    for (std::size_t stretch = 0; stretch < kStretches; ++stretch)
      first_block_[stretch + 1] = first_block_[stretch] + table.blocks_in(stretch);
    kept_ = uninitialised<T>(first_block_.back() * rows_ * Block<T>::kStride);
    for_blocks({}, 0, table.variables(), [&](std::size_t stretch, std::size_t position) {
      Scratch scratch;
      whiten(table_.block(stretch, position), kept(scratch, stretch, position));
    });
  }

  const Table& table() const override { return table_; }

  Expectations expect(const Matrix& w, const std::vector<Score>& scores,
                      const Pass& pass) const override {
    const Rows<T> weights = rows_of<T>(w);
    const bool curvature = pass.product == Pass::kSlopeByPower;
    const Index columns = curvature ? w.rows() : w.cols();
    const auto taken = static_cast<Index>(kStretches / pass.stretch_step);
    Matrix products = Matrix::Zero(w.rows(), columns * taken);
    // A column holds slopes, energies and the count, and keeps off its neighbour's cache line.
    Matrix sums = Matrix::Zero(2 * w.rows() + 9, taken);
    for_blocks(pass, 0, 2 * w.rows(), [&](std::size_t stretch, std::size_t position) HWY_ATTR {
      Scratch scratch;
      const auto own = static_cast<Index>(stretch / pass.stretch_step);
      const std::size_t count = table_.block(stretch, position).count;
      const Block<T> z = white(scratch, stretch, position);
      const Block<T> u(scratch, w.rows());
      const Block<T> g = curvature ? Block<T>(scratch, w.rows()) : u;
      multiply<T>(weights.all(), z.panels(count), u.rows);
      score(scores, u.rows, g.rows, count, curvature, &sums(0, own), &sums(w.rows(), own));
      correlate(g.rows, curvature ? u.rows : z.rows, count, &products(0, own * columns));
      sums(2 * w.rows(), own) += static_cast<double>(count);
    });
    const Vector totals = sums.rowwise().sum();
    const double samples = totals[2 * w.rows()];
    Matrix product = Matrix::Zero(w.rows(), columns);
    for (Index own = 0; own < taken; ++own) product += products.middleCols(own * columns, columns);
    return {in_field(product / samples, curvature ? 1 : table_.parts()),
            totals.head(w.rows()) / samples, totals.segment(w.rows(), w.rows()) / samples,
            std::move(products)};
  }

  HeldOutSums held_out(const Matrix& w, const Score& usual) const override {
    constexpr std::size_t kPieces = HeldOutSums::kPiecesAStretch;
    const Rows<T> weights = rows_of<T>(w);
    const std::vector<Score> scores{usual};
    const Eigen::ArrayXXd zero = Eigen::ArrayXXd::Zero(w.rows(), kStretches / 2 * kPieces);
    HeldOutSums sums{zero, zero, zero, zero.row(0)};
    for_blocks({2}, 1, w.rows(), [&](std::size_t stretch, std::size_t position) HWY_ATTR {
      Scratch scratch;
      const std::size_t count = table_.block(stretch, position).count;
      const std::size_t length = table_.stretch(stretch).count;
      const Block<T> u(scratch, w.rows() + 1);  // A sweep of the last piece runs past the row
      const Block<T> g(scratch, w.rows());
      const std::span<T*> part{scratch.take<T*>(g.rows.size()), g.rows.size()};
      Vector energy = Vector::Zero(w.rows());
      multiply<T>(weights.all(), white(scratch, stretch, position).panels(count), u.rows);
      const auto start_of = [&](std::size_t piece) {
        const std::size_t before = position * Table::kBlock;
        return std::clamp(piece * length / kPieces, before, before + count) - before;
      };
      for (std::size_t piece = 0; piece < kPieces; ++piece) {
        const std::size_t size = start_of(piece + 1) - start_of(piece);
        if (size == 0) continue;
        const auto column = static_cast<Index>(stretch / 2 * kPieces + piece);
        for (Index i = 0; i < w.rows(); ++i) part[i] = u[i] + start_of(piece);
        score(scores, part, g.rows, size, false, &sums.slope(0, column), energy.data());
        for (Index i = 0; i < w.rows(); ++i) {
          sums.score_by_u(i, column) += dot(g[i], part[i], size);
          sums.power(i, column) += dot(part[i], part[i], size);
        }
        sums.samples[column] += static_cast<double>(size);
      }
    });
    return sums;
  }

  std::vector<FarSample> beyond(double square_norm) const override {
    std::array<std::vector<FarSample>, kStretches> found;
    for_blocks({}, 0, 1, [&](std::size_t stretch, std::size_t position) HWY_ATTR {
      Scratch scratch;
      const Table::Span block = table_.block(stretch, position);
      const Block<T> z = white(scratch, stretch, position);
      T* const norms = scratch.take<T>(Table::kBlock);
      for (const auto at : sweep<T>(block.count)) at.put(norms, 0);
      for (const T* const row : z.rows) {
        for (const auto at : sweep<T>(block.count))
          at.put(norms, mul_add(at(row), at(row), at(norms)));
      }
      for (const auto at : sweep<T>(block.count)) {
        if (!any(at(norms) > square_norm)) continue;
        for (std::size_t s = at.offset; s < at.offset + kElements<Wide<T>>; ++s) {
          if (norms[s] > square_norm) found[stretch].push_back({block.first + s, norms[s]});
        }
      }
    });
    for (std::size_t stretch = 1; stretch < kStretches; ++stretch)
      found[0].insert(found[0].end(), found[stretch].begin(), found[stretch].end());
    return std::move(found[0]);
  }

  Matrix outputs(const Matrix& w, const Table::Span& samples) const override {
    const Rows<T> weights = rows_of<T>(w);
    Matrix result(samples.count, w.rows());
    Scratch scratch;
    const Block<T> z(scratch, rows_);
    const Block<T> u(scratch, w.rows());
    for (std::size_t done = 0; done < samples.count; done += Table::kBlock) {
      const std::size_t count = std::min(Table::kBlock, samples.count - done);
      whiten({samples.first + done, count}, z);
      multiply<T>(weights.all(), z.panels(count), u.rows);
      for (Index i = 0; i < w.rows(); ++i)
        std::copy_n(u[i], count, &result(static_cast<Index>(done), i));
    }
    return result;
  }

 private:
  /// Calls `visit(stretch, position)` for each block of a pass that starts at stretch `first`, and
  /// whose products have about `rows` rows. One thread takes a stretch, so sums keep their order.
  template <class Visit>
  void for_blocks(const Pass& pass, std::size_t first, std::size_t rows, const Visit& visit) const {
    const auto task = [&](std::size_t index) {
      const std::size_t stretch = first + index * pass.stretch_step;
      const std::size_t blocks = std::min(pass.most_blocks, table_.blocks_in(stretch));
      for (std::size_t position = 0; position < blocks; ++position) {
        visit(stretch, position);
        if (position % 16 == 15) heartbeat();
      }
    };
    const std::size_t tasks = kStretches / pass.stretch_step;
    const std::size_t samples =
        tasks * std::min(table_.stretch(0).count,
                         std::min(pass.most_blocks, table_.samples()) * Table::kBlock);
    share_out(tasks, static_cast<double>(samples * rows * (2 * rows_ + 40)),
              options_.score ? 1 : table_.threads, std::cref(task));
  }

  Block<T> kept(Scratch& scratch, std::size_t stretch, std::size_t position) const {
    return {kept_.get() + (first_block_[stretch] + position) * rows_ * Block<T>::kStride,
            scratch.take<T*>(rows_), rows_};
  }

  Block<T> white(Scratch& scratch, std::size_t stretch, std::size_t position) const {
    if (kept_) return kept(scratch, stretch, position);
    const Block<T> z(scratch, rows_);
    whiten(table_.block(stretch, position), z);
    return z;
  }

  void whiten(const Table::Span& samples, const Block<T>& out) const {
    Scratch scratch;
    const Block<S> centred(scratch, table_.variables());
    load_centred(table_, samples, mean_, centred);
    if constexpr (std::is_same_v<S, T>) {
      multiply<S>(to_white_.all(), centred.panels(samples.count), out.rows);
    } else {
      const Block<S> wide(scratch, rows_);
      multiply<S>(to_white_.all(), centred.panels(samples.count), wide.rows);
      convert<S, T>(wide.rows, samples.count, out.rows);
    }
  }

  /// As `apply_score`, on every row.
  void score(const std::vector<Score>& scores, RowList<T> u, RowList<T> g, std::size_t count,
             bool curvature, double* slope, double* energy) const {
    if (scores[0].shape == Score::kCallers) return call_score(u, g, count, slope, energy);
    const std::size_t parts = table_.parts();
    for (std::size_t i = 0; i < u.size(); i += parts) {
      apply_score(scores[scores.size() == 1 ? 0 : i], &u[i], &g[i], parts, count, curvature,
                  slope + i, energy + i);
    }
  }

  void call_score(RowList<T> u, RowList<T> g, std::size_t count, double* slope,
                  double* energy) const {
    Matrix values(count, u.size());
    Vector slopes(u.size());
    for (Index i = 0; i < values.cols(); ++i) std::copy_n(u[i], count, &values(0, i));
    options_.score({values.data(), count * u.size()}, {slopes.data(), u.size()});
    for (Index i = 0; i < values.cols(); ++i) {
      std::copy_n(&values(0, i), count, g[i]);
      slope[i] += slopes[i] * static_cast<double>(count);
      energy[i] += values.col(i).squaredNorm();
    }
  }

  Table table_;
  const SeparateOptions& options_;
  Vector mean_;
  Rows<S> to_white_;
  std::size_t rows_;
  std::array<std::size_t, kStretches + 1> first_block_{};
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
