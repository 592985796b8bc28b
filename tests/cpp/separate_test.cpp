#include "unmix/separate.h"

#include "support.h"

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

}  // namespace
