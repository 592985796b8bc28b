// The LDPC code of 5G NR. Clauses are those of 3GPP TS 38.212.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "unmix/array.h"
#include "unmix/execution.h"
#include "unmix/status.h"

namespace unmix {

struct LdpcOptions {
  /// For the bit interleaver of clause 5.4.2.2, which 1 turns off. It must divide n.
  std::size_t bits_per_symbol = 1;
  /// 1 or 2. Unset, it follows from k and the rate, as in the standard.
  std::optional<int> base_graph = std::nullopt;
  /// 0 to 3. With several, as in HARQ, a codeword is n bits for each, and the decoder joins them.
  std::vector<int> redundancy_versions = {0};
};

struct DecodeOptions {
  /// The most passes over the checks. Each does about as much as two of a flooding decoder.
  int iterations = 20;
  /// Stop once every check holds. Going on changes the LLRs, which grow, but hardly ever the bits.
  bool stop_early = true;
  /// What a count of int8 LLRs is worth. Unset, it is estimated for each block.
  std::optional<double> llr_step = std::nullopt;
};

/// ln P(1)/P(0). Results have the type and the units of the input, and int8 is held to +-127.
template <class T>
concept Llr = Precision<T> || std::is_same_v<T, std::int8_t>;

/// Row-major results in the caller's memory. An output left empty is not computed; only `status` is
/// required. A block with a NaN is `kInvalidInput`, and has bits and LLRs of 0.
template <Llr T>
struct DecodingSpans {
  std::span<std::uint8_t> bits = {};        ///< [blocks, k]
  std::span<T> llr = {};                    ///< [blocks, k] the posterior of those bits
  std::span<T> extrinsic = {};              ///< [blocks, length] what the code adds to each input
  std::span<std::int32_t> iterations = {};  ///< [blocks]
  std::span<Status> status = {};            ///< [blocks] `kOk` if every check holds
  /// [blocks, state_size], read and then written: zeros, or what an earlier call left, from which
  /// this one goes on.
  std::span<std::int16_t> state = {};
};

namespace code {
struct Plan;
}

/// k bits in, and n out after rate matching and interleaving. It is immutable, so threads may share
/// it. A wrong call throws `std::invalid_argument`.
class Ldpc {
 public:
  static constexpr std::size_t kMinK = 12;
  static constexpr std::size_t kMaxK = 8448;
  static constexpr std::size_t kMaxN = std::size_t{1} << 17U;
  /// A larger finite LLR counts as this, so that the checks can overrule it. An infinite one is a
  /// known bit.
  static constexpr double kMaxLlr = 20;

  Ldpc(std::size_t k, std::size_t n, const LdpcOptions& options = {});

  std::size_t k() const;
  std::size_t n() const;
  /// Of a codeword: n for each redundancy version.
  std::size_t length() const;
  std::size_t bits_per_symbol() const;
  int base_graph() const;
  std::size_t lifting_size() const;
  std::size_t state_size() const;

  /// [blocks, k] to [blocks, length]. Each byte is a bit, 0 or 1.
  void encode(std::span<const std::uint8_t> bits, std::span<std::uint8_t> codewords,
              const Execution& execution = {}) const;

  /// `llr` is [blocks, length]. Returns the number of blocks whose status is not `kOk`.
  template <Llr T>
  std::size_t decode(std::span<const T> llr, const DecodingSpans<T>& out,
                     const DecodeOptions& options = {}, const Execution& execution = {}) const;

 private:
  std::shared_ptr<const code::Plan> plan_;
};

}  // namespace unmix
