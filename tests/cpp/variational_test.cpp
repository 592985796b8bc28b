#include <algorithm>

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

TEST_P(Variational, SkewedGroupsWithMissingCellsAreFound) {
  constexpr std::size_t kRows = 2000;
  std::mt19937 random(1);
  std::vector<double> data = gaussians<double>(3 * kRows, random);
  for (std::size_t i = 0; i < data.size(); ++i)
    data[i] = i % 11 == 0 ? NAN : std::exp(0.5 * data[i]) + (i < kRows ? 20 : 0);
  const ArrayView table(data.data(), {kRows, 3});
  const Clustering found = cluster(table);
  double second = 0;
  for (std::size_t k = 0; k < found.groups.size(); ++k)
    second += found.groups[k] == 1 ? found.counts[k] : 0;
  EXPECT_GT(found.groups.size(), 2);
  EXPECT_NEAR(second, kRows / 3.0, 10);
  EXPECT_TRUE(std::isfinite(found.log_density(table).front()));
}

TEST_P(Variational, AWideRegressionHasDeviationsButNoCovariance) {
  std::mt19937 random(1);
  const auto x = gaussians<double>(20UL * 90, random);
  std::vector<double> y(20);
  for (std::size_t i = 0; i < x.size(); ++i) y[i / 90] += x[i];
  const Regression ridge = regress({x.data(), {20, 90}}, {y.data(), {20}}, {.sparse = false});
  EXPECT_TRUE(ridge.covariance.empty());
  EXPECT_GE(ridge.reduction.size(), 19 * 90);
  const Regression sparse = regress({x.data(), {20, 90}}, {y.data(), {20}});
  EXPECT_GT(std::ranges::min(sparse.deviations), 0);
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
