// Variational EM over the channel, the noise and the symbols of a block.
#include "unmix/detect_block.h"

#include <algorithm>

#include "core/checks.h"
#include "core/parallel.h"
#include "core/read.h"
#include "detect/channel_estimate.h"

namespace unmix {
namespace {

using detection::ChannelEstimate;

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
  // Pilots that every block shares are part of the call, and not one block's bad luck.
  if (pilots.rank() == 2 && !detection::inverse_gram(block_of(pilots, {}, 0))) {
    refuse("the pilots cannot identify the channel: those of the ", pilots.shape().from_end(1),
           " streams must be finite and linearly independent");
  }
  if (!noise) return *batch;
  check_variance(noise, "noise");
  if (broadcast(*batch, noise.shape()) != batch) {
    refuse("noise has shape ", noise.shape(),
           "; it must be one number, or broadcast to the blocks, ", *batch);
  }
  return *batch;
}

bool has_real_points(const Constellation& constellation) {
  return std::ranges::all_of(constellation.points(), [](auto point) { return point.imag() == 0; });
}

std::optional<double> noise_of(const ArrayView& noise, const Shape& batch, std::size_t index) {
  if (!noise) return std::nullopt;
  return scalar_value(
      {noise.data() + broadcast_offset(noise, 0, batch, index), noise.type(), {}, {}});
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

  const bool is_real = !is_complex(problem.y.type()) && !is_complex(problem.y_pilots.type()) &&
                       !is_complex(problem.pilots.type()) &&
                       std::ranges::all_of(modulation, has_real_points);
  const Execution within{.threads = blocks == 1 ? execution.threads : 1};
  run_tasks(blocks, blocks, execution, [&](std::size_t block) {
    const ComplexMatrix y = block_of(problem.y, batch, block);
    ChannelEstimate channel(y, block_of(problem.y_pilots, batch, block),
                            block_of(problem.pilots, batch, block),
                            noise_of(problem.noise, batch, block));
    const Vectors& received = y.cast<std::complex<T>>();
    Vectors h;
    Detection<T> found;
    if (channel.noise_is_guessed) {
      learner.run(channel.problem<T>(h, received, is_real), found, within);
      channel.guess_noise_from(found);
    }
    for (int round = 0; channel.usable && y.cols() > 0 && round < kMostRounds; ++round) {
      learner.run(channel.problem<T>(h, received, is_real), found, within);
      if (!channel.learn_from(found)) break;
    }
    last.run<T>(channel.problem<T>(h, received, is_real),
                {.llr = slice(out.llr, blocks, block),
                 .bits = slice(out.bits, blocks, block),
                 .symbols = slice(out.symbols, blocks, block),
                 .mean = slice(out.mean, blocks, block),
                 .var = slice(out.var, blocks, block),
                 .status = slice(out.status, blocks, block)},
                within);
    if (channel.status != Status::kOk)
      std::ranges::fill(slice(out.status, blocks, block), channel.status);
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
