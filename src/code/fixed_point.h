// The decoder's LLRs: ln P(0)/P(1) as 16-bit counts. Then the sign bit is the decision, and a
// check's parity is the sign bit of an exclusive or.
#pragma once

#include <cstdint>

#include "unmix/code.h"

namespace unmix::code {

using Count = std::int16_t;

inline constexpr int kCountsPerNat = 32;
inline constexpr int kMostReceived = static_cast<int>(Ldpc::kMaxLlr) * kCountsPerNat;
/// More than is received, so that one check can overrule a wrong bit however sure it is.
inline constexpr int kMostMessage = 30 * kCountsPerNat;
inline constexpr int kKnown = 512 * kCountsPerNat;

// A punctured column has up to 30 checks, and any other up to 16. So sums are exact, and a known
// bit stays surer than any message whatever its other checks say.
static_assert(30 * kMostMessage <= INT16_MAX && kKnown + 16 * kMostMessage <= INT16_MAX);
static_assert(kKnown - 15 * kMostMessage >= kMostMessage);

}  // namespace unmix::code
