// Encoding and decoding, compiled once for each instruction set.
#include "code/decoder.h"
#include "code/encoder.h"

UNMIX_KERNEL_BEGIN

bool encode_blocks(const code::Plan& plan, const std::uint8_t* bits, std::size_t blocks,
                   std::uint8_t* codewords, Scratch& scratch) {
  std::uint8_t seen = 0;
  for (std::size_t i = 0; i < blocks * plan.k; ++i) seen |= bits[i];
  if (seen > 1) return false;
  Encoder encoder(plan, scratch);
  for (std::size_t i = 0; i < blocks; ++i)
    encoder.encode(bits + i * plan.k, codewords + i * plan.length);
  return true;
}

UNMIX_KERNEL_END

namespace unmix::code {

template <Isa kIsa>
bool Kernels<kIsa>::encode(const Plan& plan, const std::uint8_t* bits, std::size_t blocks,
                           std::uint8_t* codewords, Scratch& scratch) {
  return HWY_NAMESPACE::encode_blocks(plan, bits, blocks, codewords, scratch);
}

template <Isa kIsa>
template <Llr T>
std::size_t Kernels<kIsa>::decode(const DecodeJob<T>& job, std::size_t first, std::size_t end,
                                  Scratch& scratch) {
  return HWY_NAMESPACE::Decoder<T>(job, end - first, scratch).decode(first, end);
}

using Own = Kernels<HWY_NAMESPACE::kIsa>;
template struct Kernels<HWY_NAMESPACE::kIsa>;
template std::size_t Own::decode(const DecodeJob<float>&, std::size_t, std::size_t, Scratch&);
template std::size_t Own::decode(const DecodeJob<double>&, std::size_t, std::size_t, Scratch&);
template std::size_t Own::decode(const DecodeJob<std::int8_t>&, std::size_t, std::size_t, Scratch&);

}  // namespace unmix::code
