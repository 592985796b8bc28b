#include "unmix/simulate.h"

#include "simd/random.h"
#include "support.h"

namespace {

using namespace unmix;

UNMIX_TEST_ON_EVERY_ISA(Simulate);

TEST_P(Simulate, PhiloxGivesItsPublishedFirstWord) {
  EXPECT_EQ(RandomStream(0).bits(), 0x6627e8d5U);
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
  const SensingModel sensing{.rows = 45, .columns = 60, .snr_db = 90, .is_complex = true};
  EXPECT_EQ(simulate(sensing, {RecoverOptions{}}, {}, 7)[0].wrong.sum, 0);
}

}  // namespace
