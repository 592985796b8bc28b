#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace unmix::code {

/// What a count of these LLRs is worth, for a block that carries k bits.
///
/// Sum-product needs the scale only where the block is hard to decode, and there the LLRs hold a
/// little more than k bits of information. So this gives the step at which they would. A better
/// block is then believed too little, which it can afford, and a worse one is lost at any scale.
double estimate_llr_step(std::span<const std::int8_t> llr, std::size_t k);

}  // namespace unmix::code
