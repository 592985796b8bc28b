#include "unmix/detect.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "allocations.h"
#include "support.h"
#include "unmix/detect_block.h"

namespace {

using namespace unmix;
using Complex = std::complex<float>;

struct Link {
  Link(std::size_t count, std::size_t antennas, std::size_t streams, const char* name, double noise)
      : count(count),
        antennas(antennas),
        streams(streams),
        noise(noise),
        modulation(Constellation::named(name)) {
    std::mt19937 random(1);
    h = gaussians<Complex>(count * antennas * streams, random);
    y = gaussians<Complex>(count * antennas, random);
    for (std::size_t i = 0; i < count * streams; ++i) {
      sent.push_back(static_cast<int>(random() % modulation.points().size()));
    }
    for (std::size_t row = 0; row < y.size(); ++row) {
      y[row] *= static_cast<float>(std::sqrt(noise));
      for (std::size_t k = 0; k < streams; ++k) {
        y[row] +=
            h[row * streams + k] * Complex(modulation.points()[sent[row / antennas * streams + k]]);
      }
    }
  }

  DetectProblem problem() const {
    return {.y = {y.data(), {count, antennas}},
            .h = {h.data(), {count, antennas, streams}},
            .noise = noise};
  }

  std::size_t count, antennas, streams;
  double noise;
  Constellation modulation;
  std::vector<Complex> y, h;
  std::vector<int> sent;
};

UNMIX_TEST_ON_EVERY_ISA(Detect);

TEST_P(Detect, FindsTheSymbolsAtAwkwardSizes) {
  for (const auto method :
       {DetectMethod::kAuto, DetectMethod::kEp, DetectMethod::kLmmse, DetectMethod::kZf}) {
    for (const std::size_t streams : {1, 2, 3, 5, 9}) {
      for (const char* name : {"bpsk", "8psk", "64qam"}) {
        const Link link(19, streams + 2, streams, name, 1e-5);
        EXPECT_EQ(detect<float>(link.problem(), link.modulation, {.method = method}).symbols,
                  link.sent);
        EXPECT_EQ(detect<double>(link.problem(), link.modulation, {.method = method}).symbols,
                  link.sent);
      }
    }
  }
}

TEST_P(Detect, OneBpskStreamHasTheClosedFormLlr) {
  const Link link(21, 3, 1, "bpsk", 2);
  for (const auto method :
       {DetectMethod::kEp, DetectMethod::kLmmse, DetectMethod::kZf, DetectMethod::kMl}) {
    const auto result = detect<double>(link.problem(), link.modulation, {.method = method});
    for (std::size_t i = 0; i < link.count; ++i) {
      Complex matched = 0;
      for (std::size_t m = 3 * i; m < 3 * i + 3; ++m) matched += std::conj(link.h[m]) * link.y[m];
      EXPECT_NEAR(result.llr[i], -4 * matched.real() / link.noise, 1e-4);
    }
  }
}

TEST_P(Detect, AmpFindsTheSymbolsOfATallChannel) {
  const Link link(9, 41, 5, "16qam", 0.01);
  EXPECT_EQ(detect(link.problem(), link.modulation, {.method = DetectMethod::kAmp}).symbols,
            link.sent);
}

TEST_P(Detect, AWhiteCovarianceAndAChannelErrorAreJustNoise) {
  const Link link(7, 3, 2, "16qam", 0.25);
  const std::vector<double> covariance = {0.125, 0, 0, 0, 0.125, 0, 0, 0, 0.125};
  const std::vector<float> priors(8, 0);
  DetectProblem problem = link.problem();
  problem.noise = {};
  problem.noise_cov = {covariance.data(), {3, 3}};
  problem.h_error = 0.0625;
  problem.prior_llr = {priors.data(), {2, 4}};
  const DetectOptions ep{.method = DetectMethod::kEp};
  const auto expected = detect<double>(link.problem(), link.modulation, ep);
  const auto actual = detect<double>(problem, link.modulation, ep);
  for (std::size_t i = 0; i < expected.llr.size(); ++i)
    EXPECT_NEAR(actual.llr[i], expected.llr[i], 1e-6);
}

TEST_P(Detect, ANanSpoilsOnlyItsOwnProblem) {
  Link link(40, 4, 4, "qpsk", 0.1);
  auto expected = detect(link.problem(), link.modulation);
  std::fill_n(expected.llr.begin() + 8, 8, 0);
  link.h[16] = NAN;
  const auto actual = detect(link.problem(), link.modulation);
  EXPECT_EQ(actual.llr, expected.llr);
  EXPECT_EQ(actual.status[1], Status::kInvalidInput);
}

TEST_P(Detect, ThreadsChangeNoBit) {
  const Link link(3000, 4, 4, "16qam", 0.1);
  EXPECT_EQ(detect(link.problem(), link.modulation, {}, {.threads = 1}).llr,
            detect(link.problem(), link.modulation, {}, {.threads = 2}).llr);
}

TEST_P(Detect, ARepeatedCallAllocatesNothing) {
  const Link link(50, 4, 4, "16qam", 0.1);
  const Detector detector({link.modulation});
  Detection<float> result;
  detector.run(link.problem(), result, {.threads = 1});
  const std::size_t before = allocations();
  detector.run(link.problem(), result, {.threads = 1});
  EXPECT_EQ(allocations(), before);
}

TEST_P(Detect, AfterReserveHardDataAllocateNothing) {
  const Link easy(50, 4, 4, "16qam", 1e-4);
  Link hard(70, 4, 4, "16qam", 0.3);
  hard.h[0] = NAN;  // For the passes in double precision
  DetectProblem shared = hard.problem();
  shared.h = {&hard.h[16], {4, 4}};
  const Detector detector({easy.modulation});
  std::vector<float> llr(70UL * 16);
  std::vector<Status> status(70);
  std::thread([&] {  // A new thread has no memory yet
    detector.reserve(easy.problem());
    const std::size_t before = allocations();
    const auto run = [&](const DetectProblem& problem, std::size_t count) {
      const DetectionSpans<float> out{.llr = {llr.data(), count * 16},
                                      .status = {status.data(), count}};
      return detector.run(problem, out, {.threads = 1});
    };
    EXPECT_EQ(run(easy.problem(), 50), 0);
    EXPECT_EQ(run(hard.problem(), 70), 1);
    EXPECT_EQ(run(shared, 70), 0);
    EXPECT_EQ(allocations(), before);
  })
      .join();
}

TEST_P(Detect, ABlockWithAnUnknownChannel) {
  Link link(40, 5, 2, "16qam", 0);
  const std::vector<float> pilots = {1, 0, 0, 1};
  std::vector<Complex> y_pilots, y;
  for (std::size_t i = 0; i < 10; ++i) y_pilots.push_back(link.h[i % 5 * 2 + i / 5]);
  for (std::size_t i = 0; i < 200; ++i) {
    const auto symbol = [&](std::size_t k) {
      return Complex(link.modulation.points()[link.sent[i / 5 * 2 + k]]);
    };
    y.push_back(link.h[i % 5 * 2] * symbol(0) + link.h[i % 5 * 2 + 1] * symbol(1));
  }
  EXPECT_EQ(detect_block({{y.data(), {40, 5}}, {y_pilots.data(), {2, 5}}, {pilots.data(), {2, 2}}},
                         {link.modulation})
                .symbols,
            link.sent);
}

TEST_P(Detect, WrongCallsThrow) {
  const Link link(2, 2, 3, "qpsk", 0.1);
  EXPECT_THROW(detect(link.problem(), link.modulation, {.method = DetectMethod::kZf}),
               std::invalid_argument);
  std::vector<float> too_short(5);
  std::vector<Status> status(2);
  const DetectionSpans<float> out{.llr = too_short, .status = status};
  EXPECT_THROW(Detector({link.modulation}).run(link.problem(), out), std::invalid_argument);
}

}  // namespace
