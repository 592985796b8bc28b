// A link that sends codewords, and a receiver that alternates detection and decoding.
#include <algorithm>
#include <numeric>

#include "core/parallel.h"
#include "core/refuse.h"
#include "simulate/link.h"

namespace unmix {
namespace {

void check_coding(const CodedLinkModel& coded) {
  if (coded.coherence < 1) refuse("coherence is 0; it must be 1 or more");
  if (coded.rounds < 1) refuse("rounds is ", coded.rounds, "; it must be 1 or more");
  const std::size_t interleaved = coded.code.bits_per_symbol();
  if (const std::size_t bits = coded.link.modulation.bits_per_symbol();
      interleaved != 1 && interleaved != bits) {
    refuse("the code has bits_per_symbol = ", interleaved, ", but the modulation has ", bits,
           "; it must be the same, or 1 for no interleaver");
  }
}

/// Some blocks at a time. Each has the same number of vectors, and so a padded length in bits.
class CodedLink {
 public:
  CodedLink(const CodedLinkModel& model, simulation::Link& link, Scratch& scratch)
      : model_(model),
        link_(link),
        k_(model.code.k()),
        length_(model.code.length()),
        padded_(round_up(length_, model.link.streams * model.link.modulation.bits_per_symbol())),
        vectors_a_block_(padded_ / model.link.streams / model.link.modulation.bits_per_symbol()),
        coherence_(std::min(model.coherence, vectors_a_block_)),
        most_blocks_(divide_up(link.vectors_at_once(), vectors_a_block_)),
        sent_(take_vectors(scratch)),
        retried_(model.rounds > 1 ? take_vectors(scratch) : sent_),
        words_(scratch.take<std::uint32_t>(most_blocks_ * padded_)),
        messages_(scratch.take<std::uint8_t>(most_blocks_ * k_)),
        codewords_(scratch.take<std::uint8_t>(most_blocks_ * length_)),
        decoded_(scratch.take<std::uint8_t>(most_blocks_ * k_)),
        priors_(scratch.take<float>(most_blocks_ * padded_)),
        extrinsic_(scratch.take<float>(most_blocks_ * length_)),
        status_(scratch.take<Status>(sent_.count)),
        open_(scratch.take<std::size_t>(most_blocks_)) {}

  std::size_t most_blocks() const { return most_blocks_; }

  void transmit(std::size_t blocks) {
    sent_.count = blocks * vectors_a_block_;
    draw_channels(blocks);
    link_.draw_noise(sent_);
    draw_messages(blocks * k_);
    model_.code.encode({messages_, blocks * k_}, {codewords_, blocks * length_}, {.threads = 1});
    label_symbols(blocks);
    link_.transmit(words_, sent_);
  }

  void receive(std::size_t method, CodedTallies& tallies) {
    std::size_t blocks = sent_.count / vectors_a_block_;
    std::iota(open_, open_ + blocks, 0);
    link_.detect(method, sent_, nullptr, status_);
    count_before_decoding(blocks, tallies.detection);
    blocks = decode(sent_.llr, blocks, model_.rounds == 1, tallies);
    for (int round = 2; blocks > 0; ++round) {
      heartbeat();
      gather_open(blocks);
      link_.detect(method, retried_, priors_, status_);
      blocks = decode(retried_.llr, blocks, round == model_.rounds, tallies);
    }
  }

 private:
  /// The detector shares its work on a channel among equal spans of vectors, so a span is the
  /// longest that neither a channel nor a block ends within.
  simulation::Vectors take_vectors(Scratch& scratch) const {
    return link_.take_vectors(most_blocks_ * vectors_a_block_,
                              std::gcd(coherence_, vectors_a_block_), scratch);
  }

  void draw_channels(std::size_t blocks) {
    const std::size_t size = sent_.antennas * sent_.streams;
    const std::size_t spans_a_block = vectors_a_block_ / sent_.span;
    const std::size_t draws_a_block = divide_up(vectors_a_block_, coherence_);
    link_.draw_channels(sent_.h, blocks * draws_a_block);
    if (draws_a_block == spans_a_block) return;
    // From the end, so that no draw is overwritten before it is copied.
    for (std::size_t span = blocks * spans_a_block; span-- > 0;) {
      const std::size_t draw =
          span / spans_a_block * draws_a_block + span % spans_a_block * sent_.span / coherence_;
      if (draw != span) std::copy_n(sent_.h + draw * size, size, sent_.h + span * size);
    }
  }

  void draw_messages(std::size_t size) {
    const std::size_t count = divide_up(size, 32);
    const std::uint32_t* const words = words_;
    std::uint8_t* const bits = messages_;
    link_.random.fill_bits(words_, count);
    for (std::size_t first = 0, bit = 0; first < size; first += count, ++bit) {
      for (std::size_t i = 0; i < std::min(count, size - first); ++i)
        bits[first + i] = (words[i] >> bit) & 1U;
    }
  }

  /// Leaves each symbol's label in `words_`.
  void label_symbols(std::size_t blocks) {
    const std::size_t bits = sent_.bits;
    std::uint32_t* label = words_;
    for (std::size_t block = 0; block < blocks; ++block) {
      const std::uint8_t* const codeword = codewords_ + block * length_;
      for (std::size_t first = 0; first < padded_; first += bits) {
        std::uint32_t value = 0;
        for (std::size_t i = first; i < first + bits; ++i)
          value = 2 * value + (i < length_ ? codeword[i] : link_.random.bits() & 1U);
        *label++ = value;
      }
    }
  }

  /// A block's vectors need not be independent, so they make one trial.
  void count_before_decoding(std::size_t blocks, DetectionTallies& tallies) const {
    for (std::size_t block = 0; block < blocks; ++block) {
      const std::size_t first = block * vectors_a_block_;
      const std::size_t end = first + vectors_a_block_;
      DetectionTallies own;
      simulation::count_errors(sent_, first, end, own);
      tallies.bit_errors.add(own.bit_errors.sum);
      tallies.symbol_errors.add(own.symbol_errors.sum);
      tallies.lost_information.add(own.lost_information.sum);
      tallies.wrong.add(own.wrong.sum > 0 ? 1 : 0);
      tallies.flagged.add(*std::max_element(status_ + first, status_ + end) == Status::kOk ? 0 : 1);
    }
  }

  /// Counts the open blocks that are done with. The others stay open, with their priors for the
  /// next round, and their number is returned.
  std::size_t decode(float* llr, std::size_t blocks, bool is_last, CodedTallies& tallies) {
    for (std::size_t i = 1; padded_ > length_ && i < blocks; ++i)
      std::copy(llr + i * padded_, llr + i * padded_ + length_, llr + i * length_);
    model_.code.decode<float>({llr, blocks * length_},
                              {.bits = {decoded_, blocks * k_},
                               .extrinsic = {extrinsic_, is_last ? 0 : blocks * length_},
                               .status = {status_, blocks}},
                              {.iterations = model_.iterations}, {.threads = 1});
    std::size_t kept = 0;
    for (std::size_t i = 0; i < blocks; ++i) {
      if (is_last || status_[i] == Status::kOk) {
        count_after_decoding(decoded_ + i * k_, messages_ + open_[i] * k_, tallies);
        continue;
      }
      float* const priors = priors_ + kept * padded_;
      std::fill(std::copy_n(extrinsic_ + i * length_, length_, priors), priors + padded_, 0);
      open_[kept++] = open_[i];
    }
    return kept;
  }

  void count_after_decoding(const std::uint8_t* decoded, const std::uint8_t* message,
                            CodedTallies& tallies) const {
    const int errors =
        std::inner_product(decoded, decoded + k_, message, 0, std::plus(), std::bit_xor());
    tallies.bit_errors.add(errors);
    tallies.wrong.add(errors > 0 ? 1 : 0);
  }

  void gather_open(std::size_t blocks) {
    const std::size_t samples = vectors_a_block_ * sent_.antennas;
    const std::size_t entries = samples * sent_.streams / sent_.span;
    retried_.count = blocks * vectors_a_block_;
    for (std::size_t i = 0; i < blocks; ++i) {
      std::copy_n(sent_.y + open_[i] * samples, samples, retried_.y + i * samples);
      std::copy_n(sent_.h + open_[i] * entries, entries, retried_.h + i * entries);
    }
  }

  const CodedLinkModel& model_;
  simulation::Link& link_;
  std::size_t k_;
  std::size_t length_;
  std::size_t padded_;
  std::size_t vectors_a_block_;
  std::size_t coherence_;
  std::size_t most_blocks_;
  simulation::Vectors sent_;
  simulation::Vectors retried_;  ///< Those of the open blocks
  std::uint32_t* words_;
  std::uint8_t* messages_;
  std::uint8_t* codewords_;
  std::uint8_t* decoded_;
  float* priors_;
  float* extrinsic_;
  Status* status_;     ///< Of the vectors, and then of the blocks
  std::size_t* open_;  ///< The blocks that have not been decoded yet
};

}  // namespace

std::vector<CodedTallies> simulate(const CodedLinkModel& coded,
                                   const std::vector<DetectOptions>& methods, const ChunkKey& key,
                                   std::size_t blocks, const Execution& execution) {
  check_coding(coded);
  std::vector<CodedTallies> tallies(methods.size());
  run_tasks(1, blocks, execution, [&](std::size_t) {
    simulation::Link link(coded.link, methods, key);
    Scratch scratch;
    CodedLink chunk(coded, link, scratch);
    for (std::size_t done = 0; done < blocks; done += chunk.most_blocks()) {
      report_done(done);
      heartbeat();
      chunk.transmit(std::min(chunk.most_blocks(), blocks - done));
      for (std::size_t method = 0; method < methods.size(); ++method)
        chunk.receive(method, tallies[method]);
    }
  });
  return tallies;
}

}  // namespace unmix
