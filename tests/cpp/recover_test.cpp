#include "unmix/recover.h"

#include <numbers>

#include "support.h"

namespace {

using namespace unmix;

constexpr std::size_t kRows = 71;
constexpr std::size_t kColumns = 99;

struct Sensing {
  explicit Sensing(const Operator& a) : x(a.columns()) {
    for (std::size_t j = 3; j < x.size(); j += 17) x[j] = 1 + 0.01 * static_cast<double>(j);
    for (const auto& value : a.apply({x.data(), {x.size()}})) y.push_back(value.real());
  }

  RecoverProblem problem() const { return {.y = {y.data(), {y.size()}}}; }

  template <class T>
  double error(const std::vector<T>& estimate) const {
    double worst = 0;
    for (std::size_t j = 0; j < x.size(); ++j)
      worst = std::max(worst, std::abs(estimate[j] - x[j]));
    return worst;
  }

  std::vector<double> x, y;
};

Operator gaussian_operator() {
  std::mt19937 random(1);
  return Operator(ArrayView(gaussians<double>(kRows * kColumns, random).data(), {kRows, kColumns}));
}

UNMIX_TEST_ON_EVERY_ISA(Recover);

TEST_P(Recover, EveryMethodFindsANoiselessSignal) {
  const Operator a = gaussian_operator();
  const Sensing sensing(a);
  for (int index = 0; index <= static_cast<int>(RecoverMethod::kSbl); ++index) {
    const RecoverOptions options{.method = static_cast<RecoverMethod>(index)};
    EXPECT_LT(sensing.error(recover<float>(sensing.problem(), a, options).x), 1e-3) << index;
    EXPECT_LT(sensing.error(recover<double>(sensing.problem(), a, options).x), 1e-3) << index;
  }
}

TEST_P(Recover, BoundedPriorsAndQuantisers) {
  const Operator a = gaussian_operator();
  const Sensing sensing(a);
  Mixture prior = Mixture::bernoulli_gaussian(0.1, 2);
  prior.bounds.lower = 0;
  Quantiser quantiser;
  for (int level = -40; level <= 40; ++level) quantiser.thresholds.push_back(level * 0.25);
  EXPECT_LT(
      sensing.error(recover(sensing.problem(), a, {.prior = prior, .quantiser = quantiser}).x),
      0.1);
}

TEST_P(Recover, ANearCopyOfAColumnSendsTheSignalToSbl) {
  std::mt19937 random(1);
  std::vector<double> entries = gaussians<double>(kRows * kColumns, random);
  for (std::size_t k = 0; k < entries.size(); k += kColumns)
    entries[k + 4] = entries[k + 3] + 0.1 * entries[k + 4];
  const Operator a(ArrayView(entries.data(), {kRows, kColumns}));
  const Sensing sensing(a);
  const auto found = recover<double>(sensing.problem(), a, {.bounds = {.lower = 0}});
  EXPECT_LT(sensing.error(found.x), 1e-6);
  EXPECT_EQ(found.attempts[0].front().status, Status::kUnsuited);
  EXPECT_EQ(found.solver[0], Solver::kSbl);
  EXPECT_GT(found.active[3] - found.active[4], 0.99);
}

TEST_P(Recover, SnapshotsShareASupport) {
  const Operator a = gaussian_operator();
  const Sensing sensing(a);
  std::vector<std::complex<double>> y;
  const std::complex<double> gains[] = {{1, 0}, {0, -1}, {0.6, 0.8}};
  for (const auto gain : gains) {
    for (const double value : sensing.y) y.push_back(gain * value);
  }
  for (const auto method :
       {RecoverMethod::kVamp, RecoverMethod::kAmp, RecoverMethod::kEp, RecoverMethod::kSbl}) {
    const auto found = recover({.y = {y.data(), {3, kRows}}}, a, {.method = method, .joint = true});
    ASSERT_EQ(found.active.size(), kColumns);
    for (std::size_t j = 0; j < kColumns; ++j) {
      EXPECT_EQ(found.active[j] > 0.5, sensing.x[j] != 0);
      EXPECT_NEAR(found.x[2 * (kColumns + j) + 1], -sensing.x[j], 1e-3);
    }
  }
}

TEST_P(Recover, TheBuiltInTransformsAreTheirDefinitions) {
  constexpr std::size_t kSize = 15;
  const std::vector<std::uint8_t> mask(kSize, 1);
  std::vector<double> impulse(kSize);
  impulse[4] = 1;
  const Operator fourier(Sampling{Transform::kFourier, {kSize}, mask});
  const Operator cosine(Sampling{Transform::kDct, {kSize}, mask});
  const auto spectrum = fourier.apply({impulse.data(), {kSize}});
  const auto cosines = cosine.apply({impulse.data(), {kSize}});
  for (std::size_t k = 1; k < kSize; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k) / kSize;
    EXPECT_NEAR(std::abs(spectrum[k] - std::polar(1 / std::sqrt(kSize), -8 * angle)), 0, 1e-12);
    EXPECT_NEAR(cosines[k].real(), std::sqrt(2.0 / kSize) * std::cos(4.5 * angle), 1e-12);
  }
  EXPECT_NEAR(fourier.apply({spectrum.data(), {kSize}}, true)[4].real(), 1, 1e-12);
  EXPECT_NEAR(cosine.apply({cosines.data(), {kSize}}, true)[4].real(), 1, 1e-12);
}

TEST_P(Recover, AConstantImageIsSparseInHaarWavelets) {
  const Operator a = gaussian_operator();
  Sensing sensing(a);
  sensing.x.assign(kColumns, 1);
  const auto y = a.apply({sensing.x.data(), {kColumns}});
  for (std::size_t k = 0; k < kRows; ++k) sensing.y[k] = y[k].real();
  const Basis haar{.wavelet_filter = {std::sqrt(0.5), std::sqrt(0.5)}, .shape = {9, 11}};
  EXPECT_LT(sensing.error(recover(sensing.problem(), a.in_basis(haar)).x), 1e-3);
}

}  // namespace
