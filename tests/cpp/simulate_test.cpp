#include "unmix/simulate.h"

#include <Random123/philox.h>

#include <numbers>

#include "simd/random.h"
#include "support.h"

namespace {

using namespace unmix;

UNMIX_TEST_ON_EVERY_ISA(Simulate);

TEST_P(Simulate, PhiloxGivesItsPublishedFirstWord) {
  EXPECT_EQ(RandomStream(0).bits(), 0x6627e8d5U);
}

TEST_P(Simulate, WordsAreThoseOfRandom123) {
  std::uint32_t words[2 * RandomStream::kRun];
  RandomStream(0xfedcba9876543210, 7, 0xffffffff00000009).fill_bits(words, std::size(words));
  for (std::uint32_t i = 0; i < 128; ++i) {
    const auto expected = philox4x32_R(10, {{i, 7, 9, 0xffffffff}}, {{0x76543210, 0xfedcba98}});
    for (std::uint32_t word = 0; word < 4; ++word)
      EXPECT_EQ(words[i / 64 * 256 + word * 64 + i % 64], expected.v[word]);
  }
}

TEST_P(Simulate, NormalsAreTheBoxMullerTransformOfTheWords) {
  std::uint32_t words[RandomStream::kRun];
  float normals[RandomStream::kRun];
  RandomStream(3).fill_bits(words, std::size(words));
  RandomStream(3).fill_normal(normals, std::size(normals));
  const auto fraction = [&](std::size_t i) {
    return static_cast<std::int32_t>(words[i]) * 0x1p-31;
  };
  for (std::size_t i = 0; i < 128; ++i) {
    const std::complex<double> expected = std::polar(
        std::sqrt(-2 * std::log(std::abs(fraction(i)))), std::numbers::pi * fraction(i + 128));
    EXPECT_LT(std::abs(std::complex<double>(normals[i], normals[i + 128]) - expected), 2e-6);
  }
}

TEST_P(Simulate, NormalsHaveGaussianMoments) {
  std::vector<float> values(400'001);
  RandomStream(1).fill_normal(values.data(), values.size());
  Tally squares;
  for (const float value : values) squares.add(value * value / 400'001.0);
  EXPECT_NEAR(squares.sum, 1, 0.01);
  EXPECT_NEAR(squares.squares * 400'001, 3, 0.05);
}

TEST_P(Simulate, NoNoiseMeansNoErrors) {
  const LinkModel link{.antennas = 5, .streams = 3, .snr_db = 90, .receive_correlation = 0.3};
  EXPECT_EQ(simulate(link, {DetectOptions{}}, {}, 77)[0].bit_errors.sum, 0);
  const CodedLinkModel coded{.link = link, .code = Ldpc(50, 124, {4}), .coherence = 4, .rounds = 2};
  EXPECT_EQ(simulate(coded, {DetectOptions{}}, {}, 9)[0].wrong.sum, 0);
  const SensingModel sensing{.rows = 45, .columns = 60, .snr_db = 90, .is_complex = true};
  EXPECT_EQ(simulate(sensing, {RecoverOptions{}}, {}, 7)[0].wrong.sum, 0);
}

TEST_P(Simulate, NoSignalLosesEveryBlockInEveryRound) {
  const CodedLinkModel coded{.link = {.antennas = 3, .streams = 3, .snr_db = -30},
                             .code = Ldpc(50, 124),
                             .rounds = 2,
                             .iterations = 2};
  EXPECT_EQ(simulate(coded, {{.method = DetectMethod::kLmmse}}, {}, 5)[0].wrong.sum, 5);
}

}  // namespace
