#include "bench.h"
#include "simd/lane.h"

UNMIX_KERNEL_BEGIN

double fma_chains() {
  using V = Lane<float>;
  constexpr std::size_t kChains = 12;
  constexpr std::size_t kSteps = 200'000;
  volatile float opaque = 0.5F;
  const V half = static_cast<float>(opaque);
  V sums[kChains];
  UNMIX_FOR(i, 0, kChains) sums[i] = half * i;
  for (std::size_t step = 0; step < kSteps; ++step) {
    UNMIX_FOR(i, 0, kChains) sums[i] = mul_add(sums[i], half, half);
  }
  UNMIX_FOR(i, 0, kChains) opaque = hn::GetLane(sums[i].raw);
  return 2.0 * V::kWidth * kChains * kSteps;
}

UNMIX_KERNEL_END

template <>
double unmix::bench::saturate_fma_units(IsaTag<HWY_NAMESPACE::kIsa>) {
  return HWY_NAMESPACE::fma_chains();
}
