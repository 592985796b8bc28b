#include "support.h"
#include "unmix/cluster.h"
#include "unmix/regress.h"

namespace {

using namespace unmix;

UNMIX_TEST_ON_EVERY_ISA(Variational);

TEST_P(Variational, TwoClustersAreFoundUnderEveryCovariance) {
  std::mt19937 random(1);
  for (const std::size_t columns : {1, 3, 14}) {
    std::vector<float> data = gaussians<float>(301 * columns, random);
    for (std::size_t i = 0; i < 100 * columns; ++i) data[i] += 9;
    const ArrayView table(data.data(), {301, columns});
    for (const auto type : {CovarianceType::kFull, CovarianceType::kTied, CovarianceType::kDiagonal,
                            CovarianceType::kSpherical}) {
      const Clustering found = cluster(table, {.covariance = type});
      ASSERT_EQ(found.counts.size(), 2);
      EXPECT_NEAR(found.counts[1], 100, 0.1);
      EXPECT_GT(found.responsibilities(table)[1], 0.99);
      EXPECT_TRUE(std::isfinite(found.log_density(table).back()));
    }
  }
}

TEST_P(Variational, RegressionFindsTheOneColumnThatMatters) {
  std::mt19937 random(1);
  const auto x = gaussians<std::complex<double>>(70UL * 9, random);
  auto y = gaussians<std::complex<double>>(70, random);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = 0.01 * y[i] + 2.0 * x[9 * i + 4] + 1.0;
  for (const bool sparse : {true, false}) {
    const Regression found = regress({x.data(), {70, 9}}, {y.data(), {70}}, {.sparse = sparse});
    EXPECT_NEAR(std::abs(found.coefficients[4] - 2.0), 0, 0.01);
    EXPECT_NEAR(std::abs(found.intercept - 1.0), 0, 0.01);
  }
}

}  // namespace
