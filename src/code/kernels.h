// The entry points that are compiled once for each instruction set. Neither allocates.
#pragma once

#include "code/plan.h"
#include "core/isa.h"
#include "core/scratch.h"

namespace unmix::code {

template <Llr T>
struct DecodeJob {
  const Plan& plan;
  DecodeOptions options;
  const T* llr;
  DecodingSpans<T> out;
  bool negates_llrs = false;  ///< Whether the caller's are ln P(0)/P(1)
};

template <Isa kIsa>
struct Kernels {
  /// Returns whether every byte of the messages was 0 or 1.
  static bool encode(const Plan& plan, const std::uint8_t* bits, std::size_t blocks,
                     std::uint8_t* codewords, Scratch& scratch);
  /// Returns how many of the blocks from `first` to `end` are not `kOk`.
  template <Llr T>
  static std::size_t decode(const DecodeJob<T>& job, std::size_t first, std::size_t end,
                            Scratch& scratch);
};

}  // namespace unmix::code
