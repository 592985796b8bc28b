// A link that sends random symbols.
#include "core/parallel.h"
#include "simulate/link.h"

namespace unmix {
namespace {

std::vector<DetectionTallies> run_uncoded(simulation::Link link, std::size_t total) {
  const std::size_t most = link.vectors_at_once();
  Scratch scratch;
  simulation::Vectors vectors = link.take_vectors(most, 1, scratch);
  const std::size_t streams = vectors.streams;
  auto* const labels = scratch.take<std::uint32_t>(most * streams);
  auto* const status = scratch.take<Status>(most);
  std::vector<DetectionTallies> tallies(link.methods());
  for (std::size_t done = 0; done < total; done += vectors.count) {
    report_done(done);
    heartbeat();
    const std::size_t count = vectors.count = std::min(most, total - done);
    link.draw_channels(vectors.h, count);
    link.draw_noise(vectors);
    link.random.fill_bits(labels, count * streams);
    link.transmit(labels, vectors);
    for (std::size_t method = 0; method < tallies.size(); ++method) {
      Tally& flagged = tallies[method].flagged;
      flagged.squares = flagged.sum +=
          static_cast<double>(link.detect(method, vectors, nullptr, status));
      simulation::count_errors(vectors, 0, count, tallies[method]);
    }
  }
  return tallies;
}

}  // namespace

std::vector<DetectionTallies> simulate(const LinkModel& link,
                                       const std::vector<DetectOptions>& methods,
                                       const ChunkKey& key, std::size_t vectors,
                                       const Execution& execution) {
  std::vector<DetectionTallies> tallies;
  run_tasks(1, vectors, execution, [&](std::size_t) {
    tallies = run_uncoded({link, methods, key}, vectors);
  });
  return tallies;
}

}  // namespace unmix
