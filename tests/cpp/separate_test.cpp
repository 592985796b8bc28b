#include "unmix/separate.h"

#include "support.h"
#include "unmix/convolutive.h"

namespace {

using namespace unmix;

/// Separates mixed unit-modulus or uniform sources, and returns the performance index.
template <class E>
double separate_mixture(std::size_t samples, std::size_t count, const SeparateOptions& options) {
  std::mt19937 random(1);
  const std::vector<E> mixing = gaussians<E>(count * count, random);
  std::vector<E> data(samples * count);
  for (std::size_t t = 0; t < samples; ++t) {
    const std::vector<E> sources = gaussians<E>(count, random);
    for (std::size_t i = 0; i < count * count; ++i)
      data[t * count + i / count] +=
          mixing[i] * sources[i % count] / std::sqrt(std::abs(sources[i % count]));
  }
  const Separation found = separate({data.data(), {samples, count}}, options);
  EXPECT_TRUE(found.converged);
  std::vector<std::complex<double>> gains(count * count);
  for (std::size_t i = 0; i < gains.size(); ++i) {
    for (std::size_t k = 0; k < count; ++k)
      gains[i] += found.unmixing[i / count * count + k] *
                  std::complex<double>(mixing[k * count + i % count]);
  }
  return performance_index({gains.data(), {count, count}});
}

UNMIX_TEST_ON_EVERY_ISA(Separate);

TEST_P(Separate, EveryAlgorithmAtAwkwardSizes) {
  for (const auto algorithm : {IcaAlgorithm::kAuto, IcaAlgorithm::kParallel,
                               IcaAlgorithm::kDeflation, IcaAlgorithm::kPicard}) {
    EXPECT_LT(separate_mixture<float>(2051, 3, {.algorithm = algorithm}), 0.005);
    EXPECT_LT(separate_mixture<double>(3001, 5, {.algorithm = algorithm, .streams = true}), 0.005);
    EXPECT_LT(separate_mixture<std::complex<float>>(2051, 2, {.algorithm = algorithm}), 0.005);
  }
  EXPECT_LT(
      separate_mixture<double>(20'001, 2, {.adaptive = true, .differences = true, .tol = 1e-9}),
      0.005);
}

TEST_P(Separate, GlitchesAndMissingRowsAreLeftOut) {
  std::mt19937 random(2);
  std::vector<float> data = gaussians<float>(std::size_t{3} * 5003, random);
  for (float& value : data) value *= std::abs(value);
  for (const std::size_t row : {0, 700, 5002})
    std::fill_n(&data[3 * row], 3, row == 700 ? -200.0F : 200.0F);
  for (std::size_t row = 1000; row < 1100; row += 3) data[3 * row + 1] = NAN;
  const Separation found = separate({data.data(), {5003, 3}});
  EXPECT_EQ(found.glitches, (std::vector<std::size_t>{0, 700, 5002}));
  EXPECT_EQ(found.samples, 5003 - 3 - 34);
  EXPECT_TRUE(found.separated);
  EXPECT_LT(performance_index({found.unmixing.data(), {3, 3}}), 0.005);
}

TEST_P(Separate, TwoSourcesHeardWithDelays) {
  constexpr std::size_t kSamples = 20'011;
  std::mt19937 random(3);
  std::vector<double> sources = gaussians<double>(2 * kSamples, random);
  for (std::size_t i = 0; i < sources.size(); ++i)
    sources[i] *= i / (i % 2 == 0 ? 3400 : 2200) % 2 == 0 ? (i % 2 == 0 ? 1.0 : 2.0) : 0.05;
  std::vector<double> room(std::size_t{3} * 2 * 16);
  for (std::size_t m = 0; m < 3; ++m) room[32 * m + 8 + 2 * m] = room[32 * m + 16 + 8 - m] = 1;
  const std::vector<double> heard =
      apply_filters({room.data(), {3, 2, 16}}, {sources.data(), {kSamples, 2}});
  const ArrayView data(heard.data(), {kSamples, 3});
  const ConvolutiveSeparation fit = separate_convolutive(data, {.components = 2, .frame = 256});
  EXPECT_TRUE(fit.separated);
  const std::vector<double> found = fit.sources(data);
  double error = 0;
  for (std::size_t i = 0; i < found.size(); ++i) error += std::pow(found[i] - sources[i ^ 1U], 2);
  EXPECT_LT(error / kSamples, 0.25);  // A tenth of the sources' power
  EXPECT_FALSE(separate(data).separated);
}

}  // namespace
