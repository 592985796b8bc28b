#include <Random123/philox.h>

#include <numbers>

#include "simd/complex.h"
#include "simd/integers.h"
#include "simd/math.h"
#include "simd/random.h"

UNMIX_KERNEL_BEGIN

constexpr std::size_t kRun = RandomStream::kRun;

/// Philox4x32-10 for a run of counters. Left to itself, the compiler vectorises Random123's scalar
/// code with 64-bit products, which takes three times as long. Here a word is the low half of a
/// 64-bit lane, whose high half the 32-bit product ignores.
void philox_run(const RandomStream::Key& key, const RandomStream::Counter& counter,
                std::uint32_t* HWY_RESTRICT run) {
  using Wide = Lane<std::uint64_t>;
  const Wide::Tag wide;
  const Lane<std::uint32_t>::Tag narrow;
  const auto times = [&](Wide word, std::uint32_t factor) HWY_ATTR UNMIX_INLINE -> Wide {
    return hn::MulEven(hn::BitCast(narrow, word.raw), hn::Set(narrow, factor));
  };
  const auto high = [](Wide a) HWY_ATTR UNMIX_INLINE -> Wide { return hn::ShiftRight<32>(a.raw); };
  constexpr std::size_t kRounds = PHILOX4x32_DEFAULT_ROUNDS;
  Wide keys[kRounds][2];
  UNMIX_FOR(round, 0, kRounds) {
    keys[round][0] = key[0] + round * PHILOX_W32_0;
    keys[round][1] = key[1] + round * PHILOX_W32_1;
  }
  const Wide lane = hn::Iota(wide, 0);
  const RandomStream::Counter start = counter;
  for (std::size_t i = 0; i < kRun / 4; i += 2 * Wide::kWidth) {
    const Wide first = lane + lane + (start[0] + i);
    Wide even[4] = {first, start[1], start[2], start[3]};
    Wide odd[4] = {first + 1, start[1], start[2], start[3]};
    const auto mix = [&](Wide* words, const Wide* round_key) HWY_ATTR UNMIX_INLINE {
      const Wide a = times(words[0], PHILOX_M4x32_0);
      const Wide b = times(words[2], PHILOX_M4x32_1);
      words[0] = high(b) ^ words[1] ^ round_key[0];
      words[2] = high(a) ^ words[3] ^ round_key[1];
      words[1] = b;
      words[3] = a;
    };
    UNMIX_FOR(round, 0, kRounds) {
      mix(even, keys[round]);
      mix(odd, keys[round]);
    }
    UNMIX_FOR(word, 0, 4) {
      const auto raised = hn::BitCast(narrow, hn::ShiftLeft<32>(odd[word].raw));
      hn::StoreU(hn::OddEven(raised, hn::BitCast(narrow, even[word].raw)), narrow,
                 run + word * kRun / 4 + i);
    }
  }
}

/// cos(pi x) + i sin(pi x) for |x| up to 1. About x = 1/2, both Taylor series reach the rounding in
/// six terms or seven.
HWY_INLINE Complex<Lane<float>> unit_phasor(Lane<float> x) {
  using V = Lane<float>;
  constexpr auto kSeries = [] {
    std::array<double, 13> terms{1};
    for (std::size_t n = 1; n < terms.size(); ++n)
      terms[n] = terms[n - 1] * (n % 2 == 0 ? -1 : 1) * std::numbers::pi / static_cast<double>(n);
    return terms;
  }();
  const V offset = 0.5 - abs(x);
  const V square = offset * offset;
  V cosine = kSeries[12];
  V sine = kSeries[11];
  UNMIX_FOR(n, 0, 6) cosine = mul_add(cosine, square, kSeries[10 - 2 * n]);
  UNMIX_FOR(n, 0, 5) sine = mul_add(sine, square, kSeries[9 - 2 * n]);
  return {sine * offset, with_sign_of(x, abs(cosine))};
}

void box_muller_run(const std::uint32_t* run, float* normals) {
  using V = Lane<float>;
  const V::Tag tag;
  const hn::RebindToSigned<V::Tag> integers;
  const auto* words = reinterpret_cast<const std::int32_t*>(run);
  for (std::size_t i = 0; i < kRun / 2; i += V::kWidth) {
    const V size = hn::ConvertTo(tag, hn::LoadU(integers, words + i));
    const V turn = hn::ConvertTo(tag, hn::LoadU(integers, words + i + kRun / 2));
    const V radius = sqrt(max(-2 * log_ratio(mul_add(abs(size), 0x1p-31, 0x1p-32), V(1)), 0));
    const Complex<V> pair = unit_phasor(turn * 0x1p-31) * radius;
    pair.re.store(normals + i);
    pair.im.store(normals + i + kRun / 2);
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
