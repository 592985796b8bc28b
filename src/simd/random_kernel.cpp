#include <Random123/philox.h>

#include <numbers>

#include "simd/math.h"
#include "simd/random.h"

UNMIX_KERNEL_BEGIN

constexpr std::size_t kRun = RandomStream::kRun;

/// The compiler vectorises this loop over counters.
void philox_run(const RandomStream::Key& key, const RandomStream::Counter& counter,
                std::uint32_t* HWY_RESTRICT run) {
  const philox4x32_key_t native_key = {{key[0], key[1]}};
  const RandomStream::Counter start = counter;
  for (std::uint32_t i = 0; i < kRun / 4; ++i) {
    const philox4x32_ctr_t words =
        philox4x32_R(10, {{start[0] + i, start[1], start[2], start[3]}}, native_key);
    UNMIX_FOR(word, 0, 4) run[word * kRun / 4 + i] = words.v[word];
  }
}

void box_muller_run(const std::uint32_t* run, float* normals) {
  using V = Lane<float>;
  const V::Tag tag;
  const hn::RebindToSigned<V::Tag> integers;
  const auto* words = reinterpret_cast<const std::int32_t*>(run);
  for (std::size_t i = 0; i < kRun / 2; i += V::kWidth) {
    const V size = hn::ConvertTo(tag, hn::LoadU(integers, words + i));
    const V turn = hn::ConvertTo(tag, hn::LoadU(integers, words + i + kRun / 2));
    const V radius = sqrt(max(-2 * log(mul_add(abs(size), 0x1p-31, 0x1p-32)), 0));
    const V angle = turn * (0x1p-31 * std::numbers::pi);
    (radius * V(hn::Cos(tag, angle.raw))).store(normals + i);
    (radius * V(hn::Sin(tag, angle.raw))).store(normals + i + kRun / 2);
  }
}

UNMIX_KERNEL_END

namespace unmix {

template <Isa kIsa>
void RandomKernels<kIsa>::philox(const RandomStream::Key& key, RandomStream::Counter& counter,
                                 std::uint32_t* run) {
  HWY_NAMESPACE::philox_run(key, counter, run);
  counter[0] += RandomStream::kRun / 4;
}

template <Isa kIsa>
void RandomKernels<kIsa>::box_muller(const std::uint32_t* run, float* normals) {
  HWY_NAMESPACE::box_muller_run(run, normals);
}

template struct RandomKernels<HWY_NAMESPACE::kIsa>;

}  // namespace unmix
