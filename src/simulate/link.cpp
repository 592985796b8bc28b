#include "simulate/link.h"

#include <cmath>

#include "core/read.h"
#include "core/refuse.h"

namespace unmix {
namespace simulation {
namespace {

void check_link(const LinkModel& link) {
  if (!(link.snr_db >= -100)) refuse("snr_db is ", link.snr_db, "; it must be -100 or more");
  if (link.antennas - 1 >= DetectProblem::kMaxAntennas ||
      link.streams - 1 >= DetectProblem::kMaxStreams) {
    refuse("a link has 1 to ", DetectProblem::kMaxAntennas, " antennas and 1 to ",
           DetectProblem::kMaxStreams, " streams");
  }
  for (const double correlation : {link.receive_correlation, link.transmit_correlation}) {
    if (!(correlation >= 0 && correlation < 1) || (link.channels && correlation > 0))
      refuse("correlation is ", correlation,
             "; it must be in [0, 1), and 0 with your own channels");
  }
  const Shape& shape = link.channels.shape();
  if (link.channels && (shape.rank() != 3 || shape[0] < 1 ||
                        shape != Shape(shape[0], link.antennas, link.streams))) {
    refuse("channels has shape ", shape, "; it must be [count, ", link.antennas, ", ", link.streams,
           "]");
  }
}

/// A first-order recursion along one axis of each matrix gives exponential correlation.
void correlate_along(std::complex<float>* h, std::size_t size, std::size_t extent,
                     std::size_t stride, double correlation) {
  const auto kept = static_cast<float>(correlation);
  const float fresh = std::sqrt(1 - kept * kept);
  for (std::size_t first = 0; correlation > 0 && first < size; first += extent * stride) {
    for (std::size_t i = first + stride; i < first + extent * stride; ++i)
      h[i] = kept * h[i - stride] + fresh * h[i];
  }
}

}  // namespace

Link::Link(const LinkModel& model, const std::vector<DetectOptions>& methods, const ChunkKey& key)
    : random(key.seed, key.point, key.chunk),
      model_(model),
      points_(model.modulation.points().begin(), model.modulation.points().end()) {
  check_link(model);
  level_ = model.level ? *model.level : channel_level(model.channels);
  if (!(level_ > 0)) refuse("the channels are all 0, or hold a NaN or an infinity");
  double energy = 0;
  for (const auto& point : points_)
    energy += std::norm(point) / static_cast<double>(points_.size());
  noise_ = 2 * energy * static_cast<double>(model.streams) * std::pow(10, -model.snr_db / 10);
  detectors_.reserve(methods.size());
  for (const DetectOptions& options : methods)
    detectors_.emplace_back(std::vector{model.modulation}, options);
}

std::size_t Link::vectors_at_once() const {
  return std::clamp<std::size_t>(32768 / (model_.antennas * model_.streams) / 16 * 16, 256, 2048);
}

Vectors Link::take_vectors(std::size_t count, std::size_t span, Scratch& scratch) const {
  const std::size_t symbols = count * model_.streams;
  const std::size_t bits = model_.modulation.bits_per_symbol();
  return {count,
          span,
          model_.antennas,
          model_.streams,
          bits,
          scratch.take<std::complex<float>>(symbols * model_.antennas / span),
          scratch.take<std::complex<float>>(symbols),
          scratch.take<std::complex<float>>(count * model_.antennas),
          scratch.take<float>(symbols),
          scratch.take<float>(symbols * bits)};
}

void Link::draw_channels(std::complex<float>* h, std::size_t count) {
  const std::size_t antennas = model_.antennas;
  const std::size_t streams = model_.streams;
  const std::size_t size = count * antennas * streams;
  auto* const parts = reinterpret_cast<float*>(h);
  if (!model_.channels) {
    random.fill_normal(parts, 2 * size);
    correlate_along(h, size, antennas, streams, model_.receive_correlation);
    correlate_along(h, size, streams, 1, model_.transmit_correlation);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t chosen = random.below(model_.channels.shape()[0]);
    for (std::size_t m = 0; m < antennas; ++m)
      read_row(model_.channels, chosen * antennas + m, 2, 1 / level_,
               parts + 2 * (i * antennas + m) * streams);
  }
}

void Link::draw_noise(const Vectors& vectors) {
  random.fill_normal(reinterpret_cast<float*>(vectors.y), 2 * vectors.count * vectors.antennas);
}

void Link::transmit(const std::uint32_t* labels, const Vectors& vectors) const {
  for (std::size_t i = 0; i < vectors.count * vectors.streams; ++i) {
    const auto index = static_cast<int>(labels[i] & (points_.size() - 1));
    vectors.sent[i] = static_cast<float>(index);
    vectors.x[i] = points_[index];
  }
  dispatch(active_isa(), [&](auto tag) {
    Kernels<tag>::transmit(vectors, static_cast<float>(std::sqrt(noise_ / 2)));
  });
}

std::size_t Link::detect(std::size_t method, const Vectors& vectors, const float* priors,
                         Status* status) const {
  const std::size_t channels = vectors.count / vectors.span;
  DetectProblem problem{.y = {vectors.y, {channels, vectors.span, vectors.antennas}},
                        .h = {vectors.h, {channels, 1, vectors.antennas, vectors.streams}},
                        .noise = noise_};
  if (priors != nullptr)
    problem.prior_llr = {priors, {channels, vectors.span, vectors.streams, vectors.bits}};
  const DetectionSpans<float> out{
      .extrinsic = {vectors.llr, vectors.count * vectors.streams * vectors.bits},
      .status = {status, vectors.count}};
  return detectors_[method].run(problem, out, {.threads = 1});
}

void count_errors(const Vectors& vectors, std::size_t first, std::size_t end,
                  DetectionTallies& tallies) {
  dispatch(active_isa(), [&](auto tag) { Kernels<tag>::count(vectors, first, end, tallies); });
}

}  // namespace simulation

double channel_level(const ArrayView& channels) {
  return channels ? level_of(channels) * (is_complex(channels.type()) ? 1 : std::sqrt(0.5)) : 1;
}

}  // namespace unmix
