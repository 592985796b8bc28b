#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace unmix {

enum class Isa : std::uint8_t { kAvx512, kAvx2, kBaseline };

Isa active_isa();

template <Isa kIsa>
using IsaTag = std::integral_constant<Isa, kIsa>;

/// Calls `function(IsaTag<isa>{})`. The build compiles each kernel source once for each
/// instruction set, and that source instantiates its entry point for its own tag.
template <class Function>
auto dispatch(Isa isa, const Function& function) {
  switch (isa) {
#ifdef UNMIX_HAS_AVX512
    case Isa::kAvx512:
      return function(IsaTag<Isa::kAvx512>{});
#endif
#ifdef UNMIX_HAS_AVX2
    case Isa::kAvx2:
      return function(IsaTag<Isa::kAvx2>{});
#endif
    default:
      return function(IsaTag<Isa::kBaseline>{});
  }
}

constexpr std::size_t vector_bytes(Isa isa) {
  return isa == Isa::kAvx512 ? 64 : isa == Isa::kAvx2 ? 32 : 16;
}

}  // namespace unmix
