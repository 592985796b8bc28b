// Variational EM over the channel, the noise and the symbols of a block.
#include "unmix/detect_block.h"

#include "core/checks.h"
#include "core/dense.h"
#include "core/parallel.h"
#include "core/read.h"

namespace unmix {
namespace {

constexpr int kMostRounds = 20;

/// Vectors are columns.
ComplexMatrix block_of(const ArrayView& array, const Shape& batch, std::size_t index) {
  const std::byte* data = array.data() + broadcast_offset(array, 2, batch, index);
  const ArrayView own(data, array.type(), {array.shape().from_end(2), array.shape().from_end(1)},
                      {array.byte_strides().from_end(2), array.byte_strides().from_end(1)});
  ComplexMatrix matrix(own.shape()[1], own.shape()[0]);
  for (Index t = 0; t < matrix.cols(); ++t)
    read_row(own, t, 2, 1, reinterpret_cast<double*>(&matrix(0, t)));
  return matrix;
}

/// Sums over vectors, with x at its posterior moments.
struct Moments {
  ComplexMatrix xx;
  ComplexMatrix yx;
  double yy;
  double vectors;
};

/// The posterior of H, whose rows are independent and share one covariance.
class ChannelEstimate {
 public:
  ChannelEstimate(ComplexMatrix y, const ComplexMatrix& y_pilots, const ComplexMatrix& pilots,
                  std::optional<double> given_noise)
      : y_(std::move(y)),
        pilots_{outer(pilots, pilots), outer(y_pilots, pilots), y_pilots.squaredNorm(),
                static_cast<double>(pilots.cols())} {
    const Eigen::ArrayXd scale = pilots_.xx.diagonal().real().array().rsqrt();
    const auto factor = inverse_factor<std::complex<double>>(
        scale.matrix().asDiagonal() * pilots_.xx * scale.matrix().asDiagonal());
    if (!factor || factor->squaredNorm() > 1e10)
      refuse("the pilots cannot identify the channel: those of the ", pilots.rows(),
             " streams must be finite and linearly independent");
    const ComplexMatrix whitener = *factor * scale.matrix().asDiagonal();
    h = product(pilots_.yx, inner(whitener, whitener));
    error = Vector::Zero(h.cols());
    usable = std::isfinite(pilots_.yy) && pilots_.yy > 0;
    if (!usable) return;
    const std::optional<double> measured =
        given_noise ? given_noise : noise_outside_the_signal(y_pilots);
    learns_noise_ = !measured;
    noise = std::max(measured.value_or(first_guess_of_noise()), least_noise());
    noise_is_guessed = learns_noise_ && pilots.cols() == pilots.rows();
    if (noise_is_guessed) {
      noise *= 1e-4;  // For hard decisions, from which `guess_noise_from` does better
    } else {
      update_channel(pilots_);
    }
  }

  /// A guess that is too high makes a dense constellation look Gaussian, and EM then raises it.
  template <class T>
  void guess_noise_from(const Detection<T>& decided) {
    const ComplexMatrix x = MatrixOf<std::complex<T>>::Map(decided.mean.data(), h.cols(), y_.cols())
                                .template cast<std::complex<double>>();
    Eigen::ArrayXd left = (y_ - product(h, x)).colwise().squaredNorm();
    left = left.isFinite().select(left, HUGE_VAL);
    std::sort(left.begin(), left.end());
    // Half of a residual is due to the error in H. A few vectors, or more streams than antennas,
    // can fit by chance.
    const bool telling = left.size() >= 8 && h.rows() >= h.cols();
    const double shown =
        telling ? left[left.size() / 2] / static_cast<double>(2 * h.rows()) : HUGE_VAL;
    noise = std::clamp(shown, least_noise(), first_guess_of_noise());
    update_channel(pilots_);
  }

  template <class T>
  DetectProblem problem(MatrixOf<std::complex<T>>& transposed_h,
                        const MatrixOf<std::complex<T>>& y) const {
    transposed_h = h.transpose().cast<std::complex<T>>();
    return {.y = {y.data(), {y.cols(), y.rows()}},
            .h = {transposed_h.data(), {h.rows(), h.cols()}},
            .noise = noise,
            .h_error = {error.data(), {error.size()}}};
  }

  /// Returns whether H moved by much of its own uncertainty.
  template <class T>
  bool learn_from(const Detection<T>& found) {
    ComplexMatrix mean = MatrixOf<std::complex<T>>::Map(found.mean.data(), h.cols(), y_.cols())
                             .template cast<std::complex<double>>();
    Matrix variance =
        MatrixOf<T>::Map(found.var.data(), h.cols(), y_.cols()).template cast<double>();
    Moments all = pilots_;
    for (Index t = 0; t < y_.cols(); ++t) {
      if (found.status[t] == Status::kOk) {
        ++all.vectors;
      } else {
        y_.col(t).setZero();
        mean.col(t).setZero();
        variance.col(t).setZero();
      }
    }
    all.xx += outer(mean, mean);
    const Matrix deviation = variance.cwiseSqrt();
    all.xx += error_correlation().cwiseProduct(outer(deviation, deviation));
    all.yx += outer(y_, mean);
    all.yy += y_.squaredNorm();
    const ComplexMatrix before = h;
    const double noise_before = noise;
    update_channel(all);
    if (learns_noise_)
      noise = std::max(residual(all) / (all.vectors - static_cast<double>(h.cols()) + 0.5),
                       least_noise());
    return (h - before).squaredNorm() > 0.02 * static_cast<double>(h.rows()) * error.sum() ||
           std::abs(noise / noise_before - 1) > 0.1;
  }

  ComplexMatrix h;
  Vector error;  ///< The variance of each column's entries
  double noise = 0;
  bool usable;
  bool noise_is_guessed = false;

 private:
  double power() const { return pilots_.yy / (pilots_.vectors * static_cast<double>(h.rows())); }
  double least_noise() const { return 1e-13 * power(); }

  /// Symbols err together, along the directions that H hardly sees. Taking their errors as
  /// independent would swell the noise and shrink H; LMMSE's correlations stand in.
  ComplexMatrix error_correlation() const {
    ComplexMatrix precision = inner(h, h);
    precision.diagonal().array() += noise + error.sum();
    ComplexMatrix factor =
        inverse_factor(precision).value_or(ComplexMatrix::Identity(h.cols(), h.cols()));
    factor.colwise().normalize();
    return inner(factor, factor);
  }

  /// E|y - Hx|^2 at each antenna, summed over the vectors.
  double residual(const Moments& moments) const {
    return (moments.yy +
            (product(h, moments.xx) - 2 * moments.yx).cwiseProduct(h.conjugate()).sum().real()) /
           static_cast<double>(h.rows());
  }

  double first_guess_of_noise() const {
    const double spare = pilots_.vectors - static_cast<double>(h.cols());
    return spare > 0 ? residual(pilots_) / spare : power() / 100;
  }

  /// With spare antennas, all that lies outside the K strongest directions of y is noise.
  std::optional<double> noise_outside_the_signal(const ComplexMatrix& y_pilots) const {
    const Index spare = h.rows() - h.cols();
    ComplexMatrix all(h.rows(), y_pilots.cols() + y_.cols());
    Index count = y_pilots.cols();
    all.leftCols(count) = y_pilots;
    for (const auto& vector : y_.colwise()) {
      if (std::isfinite(vector.squaredNorm())) all.col(count++) = vector;
    }
    if (spare < 1 || spare * (count - h.cols()) < 2) return std::nullopt;
    all.conservativeResize(Eigen::NoChange, count);
    return Eigenpairs<std::complex<double>>(outer(all, all)).values.head(spare).sum() /
           static_cast<double>(spare * (count - h.cols()));
  }

  /// Each stream's prior power is its own, from the last estimate.
  void update_channel(const Moments& moments) {
    const Vector powers = (h.colwise().squaredNorm().transpose() / h.rows() + error)
                              .cwiseMax(1e-12 * power() / moments.xx.diagonal().real().maxCoeff());
    ComplexMatrix precision = moments.xx;
    precision.diagonal() += noise * powers.cwiseInverse();
    const auto factor = inverse_factor(precision);
    if (!factor) return;
    const ComplexMatrix covariance = inner(*factor, *factor);
    h = product(moments.yx, covariance);
    error = noise * covariance.diagonal().real();
  }

  ComplexMatrix y_;
  Moments pilots_;
  bool learns_noise_ = true;
};

Shape batch_of(const BlockProblem& problem) {
  const auto& [y, y_pilots, pilots, noise] = problem;
  const bool fits = y.rank() >= 2 && y_pilots.rank() >= 2 && pilots.rank() >= 2 &&
                    y.shape().from_end(1) == y_pilots.shape().from_end(1) &&
                    y_pilots.shape().from_end(2) == pilots.shape().from_end(2);
  std::optional<Shape> batch =
      fits ? broadcast(y.shape().without_last(2), y_pilots.shape().without_last(2)) : std::nullopt;
  if (batch) batch = broadcast(*batch, pilots.shape().without_last(2));
  if (!batch)
    refuse("y, y_pilots and pilots have shapes ", y.shape(), ", ", y_pilots.shape(), " and ",
           pilots.shape(), "; they must be [..., T, M], [..., P, M] and [..., P, K]");
  if (pilots.shape().from_end(2) < pilots.shape().from_end(1)) {
    refuse(pilots.shape().from_end(2), " pilots cannot identify the channel of ",
           pilots.shape().from_end(1), " streams; there must be at least as many");
  }
  if (noise) check_variance(*noise, "noise");
  return *batch;
}

template <class E>
std::span<E> slice(std::vector<E>& values, std::size_t blocks, std::size_t index) {
  return std::span(values).subspan(values.size() / blocks * index, values.size() / blocks);
}

}  // namespace

template <Precision T>
BlockDetection<T> detect_block(const BlockProblem& problem,
                               const std::vector<Constellation>& modulation,
                               const DetectOptions& options, const Execution& execution) {
  using Vectors = MatrixOf<std::complex<T>>;
  const Shape batch = batch_of(problem);
  const std::size_t blocks = batch.elements();
  const Index antennas = problem.y.shape().from_end(1);
  const Index streams = problem.pilots.shape().from_end(1);
  const Detector last(modulation, options);
  const Detector learner(modulation);
  const T zero = 0;
  BlockDetection<T> out;
  out.shape = last.result_shape({.y = {&zero, kElementType<T>, {antennas}, {0}},
                                 .h = {&zero, kElementType<T>, {antennas, streams}, {0, 0}},
                                 .noise = 1.0});
  out.shape.batch = batch;
  out.shape.batch.push_back(problem.y.shape().from_end(2));
  const std::size_t symbols = out.shape.batch.elements() * streams;
  out.llr.resize(symbols * out.shape.bits_per_symbol);
  out.bits.resize(out.llr.size());
  out.symbols.resize(symbols);
  out.mean.resize(symbols);
  out.var.resize(symbols);
  out.status.resize(out.shape.batch.elements());
  out.h.resize(blocks * antennas * streams);
  out.noise.resize(blocks);

  const Execution within{.threads = blocks == 1 ? execution.threads : 1};
  run_tasks(blocks, blocks, execution, [&](std::size_t block) {
    const ComplexMatrix y = block_of(problem.y, batch, block);
    ChannelEstimate channel(y, block_of(problem.y_pilots, batch, block),
                            block_of(problem.pilots, batch, block), problem.noise);
    const Vectors& received = y.cast<std::complex<T>>();
    Vectors h;
    Detection<T> found;
    if (channel.noise_is_guessed) {
      learner.run(channel.problem<T>(h, received), found, within);
      channel.guess_noise_from(found);
    }
    for (int round = 0; channel.usable && y.cols() > 0 && round < kMostRounds; ++round) {
      learner.run(channel.problem<T>(h, received), found, within);
      if (!channel.learn_from(found)) break;
    }
    last.run<T>(channel.problem<T>(h, received),
                {.llr = slice(out.llr, blocks, block),
                 .bits = slice(out.bits, blocks, block),
                 .symbols = slice(out.symbols, blocks, block),
                 .mean = slice(out.mean, blocks, block),
                 .var = slice(out.var, blocks, block),
                 .status = slice(out.status, blocks, block)},
                within);
    std::copy_n(h.data(), h.size(), slice(out.h, blocks, block).begin());
    out.noise[block] = channel.noise;
  });
  return out;
}

template BlockDetection<float> detect_block(const BlockProblem&, const std::vector<Constellation>&,
                                            const DetectOptions&, const Execution&);
template BlockDetection<double> detect_block(const BlockProblem&, const std::vector<Constellation>&,
                                             const DetectOptions&, const Execution&);

}  // namespace unmix
