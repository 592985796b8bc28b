#include "simulate/link.h"

#include <cmath>

#include "core/parallel.h"
#include "core/read.h"
#include "core/refuse.h"
#include "core/scratch.h"
#include "simd/random.h"

namespace unmix {
namespace {

using namespace simulation;

void check(const LinkModel& link) {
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

/// Entries have parts of unit mean energy. `level` is that of the caller's channels.
void draw_channels(const LinkModel& link, double level, RandomStream& random,
                   const Vectors& vectors) {
  const std::size_t size = vectors.count * link.antennas * link.streams;
  auto* const parts = reinterpret_cast<float*>(vectors.h);
  if (!link.channels) {
    random.fill_normal(parts, 2 * size);
    correlate_along(vectors.h, size, link.antennas, link.streams, link.receive_correlation);
    correlate_along(vectors.h, size, link.streams, 1, link.transmit_correlation);
    return;
  }
  for (std::size_t i = 0; i < vectors.count; ++i) {
    const std::size_t chosen = random.below(link.channels.shape()[0]);
    for (std::size_t m = 0; m < link.antennas; ++m)
      read_row(link.channels, chosen * link.antennas + m, 2, 1 / level,
               parts + 2 * (i * link.antennas + m) * link.streams);
  }
}

std::vector<DetectionTallies> run_chunk(const LinkModel& link,
                                        const std::vector<DetectOptions>& methods,
                                        const ChunkKey& key, std::size_t vectors) {
  check(link);
  const double level = link.level ? *link.level : channel_level(link.channels);
  if (!(level > 0)) refuse("the channels are all 0, or hold a NaN or an infinity");
  const std::vector<std::complex<float>> points(link.modulation.points().begin(),
                                                link.modulation.points().end());
  double energy = 0;
  for (const auto& point : points) energy += std::norm(point) / static_cast<double>(points.size());
  const double noise =
      2 * energy * static_cast<double>(link.streams) * std::pow(10, -link.snr_db / 10);
  std::vector<Detector> detectors;
  detectors.reserve(methods.size());
  for (const DetectOptions& options : methods)
    detectors.emplace_back(std::vector{link.modulation}, options);

  // Enough vectors for `auto` to regroup its doubtful ones, and few enough to stay in cache.
  const std::size_t most =
      std::clamp<std::size_t>(32768 / (link.antennas * link.streams) / 16 * 16, 256, 2048);
  const std::size_t symbols = most * link.streams;
  const std::size_t bits = link.modulation.bits_per_symbol();
  Scratch scratch;
  Vectors block{0,
                link.antennas,
                link.streams,
                bits,
                scratch.take<std::complex<float>>(symbols * link.antennas),
                scratch.take<std::complex<float>>(symbols),
                scratch.take<std::complex<float>>(most * link.antennas),
                scratch.take<float>(symbols),
                scratch.take<float>(symbols * bits)};
  auto* const words = scratch.take<std::uint32_t>(symbols);
  auto* const status = scratch.take<Status>(most);
  RandomStream random(key.seed, key.point, key.chunk);
  std::vector<DetectionTallies> tallies(methods.size());
  for (std::size_t done = 0; done < vectors; done += block.count) {
    report_done(done);
    heartbeat();
    const std::size_t count = block.count = std::min(most, vectors - done);
    draw_channels(link, level, random, block);
    random.fill_normal(reinterpret_cast<float*>(block.y), 2 * count * link.antennas);
    random.fill_bits(words, count * link.streams);
    for (std::size_t i = 0; i < count * link.streams; ++i) {
      const std::size_t index = words[i] & (points.size() - 1);
      block.sent[i] = static_cast<float>(index);
      block.x[i] = points[index];
    }
    dispatch(active_isa(), [&](auto tag) {
      Kernels<tag>::transmit(block, static_cast<float>(std::sqrt(noise / 2)));
    });
    const DetectProblem problem{.y = {block.y, {count, link.antennas}},
                                .h = {block.h, {count, link.antennas, link.streams}},
                                .noise = noise};
    for (std::size_t method = 0; method < methods.size(); ++method) {
      const DetectionSpans<float> out{.llr = {block.llr, count * link.streams * bits},
                                      .status = {status, count}};
      Tally& flagged = tallies[method].flagged;
      flagged.squares = flagged.sum +=
          static_cast<double>(detectors[method].run(problem, out, {.threads = 1}));
      dispatch(active_isa(), [&](auto tag) { Kernels<tag>::count(block, tallies[method]); });
    }
  }
  return tallies;
}

}  // namespace

double channel_level(const ArrayView& channels) {
  return channels ? level_of(channels) * (is_complex(channels.type()) ? 1 : std::sqrt(0.5)) : 1;
}

std::vector<DetectionTallies> simulate(const LinkModel& link,
                                       const std::vector<DetectOptions>& methods,
                                       const ChunkKey& key, std::size_t vectors,
                                       const Execution& execution) {
  std::vector<DetectionTallies> tallies;
  run_tasks(1, vectors, execution,
            [&](std::size_t) { tallies = run_chunk(link, methods, key, vectors); });
  return tallies;
}

}  // namespace unmix
