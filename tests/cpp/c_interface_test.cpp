#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <string>
#include <thread>

#include "allocations.h"
#include "support.h"
#include "unmix/detect.h"
#include "unmix/unmix.h"

namespace {

using namespace unmix;
using Complex = std::complex<float>;
using Handle = std::unique_ptr<unmix_detector, decltype(&unmix_detector_destroy)>;

constexpr std::size_t kSymbols = 5;
constexpr std::size_t kSubcarriers = 37;
constexpr float kUnit = 1.0F / 32;

/// Whole counts of `kUnit` below 256, which every sample type holds exactly.
std::vector<Complex> draw_samples(std::size_t count, std::mt19937& random) {
  std::vector<Complex> values = gaussians<Complex>(count, random);
  for (Complex& value : values)
    value = Complex(std::round(value.real() / kUnit), std::round(value.imag() / kUnit)) * kUnit;
  return values;
}

/// Row-major values, written out in one of the interface's layouts.
struct Samples {
  Samples(const std::vector<Complex>& values, const Shape& shape, unmix_sample_type type,
          bool planar, bool split)
      : singles(2 * values.size()), halves(2 * values.size()) {
    const void* data =
        type == UNMIX_FLOAT32 ? static_cast<const void*>(singles.data()) : halves.data();
    layout = (planar ? unmix_planar : unmix_interleaved)(data, type, shape[0], shape[1], shape[2],
                                                         shape[3]);
    layout.unit = kUnit;
    const auto count = std::ssize(values);
    if (split)
      layout.imaginary =
          static_cast<const std::byte*>(data) + count * (type == UNMIX_FLOAT32 ? 4 : 2);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      const std::ptrdiff_t at = i % shape[3] * layout.layer_stride +
                                i / shape[3] % shape[2] * layout.antenna_stride +
                                i / shape[3] / shape[2] % shape[1] * layout.subcarrier_stride +
                                i / shape[3] / shape[2] / shape[1] * layout.symbol_stride;
      put(split ? at : 2 * at, values[i].real());
      put(split ? at + count : 2 * at + 1, values[i].imag());
    }
  }

  void put(std::ptrdiff_t index, float value) {
    singles[index] = value;
    halves[index] = static_cast<std::int16_t>(layout.type == UNMIX_INT16
                                                  ? std::lround(value / kUnit)
                                                  : std::bit_cast<std::int32_t>(value) >> 16);
  }

  std::vector<float> singles;
  std::vector<std::int16_t> halves;
  unmix_samples layout;
};

struct Slot {
  Slot(int antennas, int layers, std::size_t h_symbols = 1)
      : y_shape(kSymbols, kSubcarriers, antennas, 1),
        h_shape(h_symbols, kSubcarriers, antennas, layers) {
    std::mt19937 random(antennas + layers);
    y = draw_samples(y_shape.elements(), random);
    h = draw_samples(h_shape.elements(), random);
  }

  DetectProblem problem() const {
    return {.y = {y.data(), y_shape.without_last(1)}, .h = {h.data(), h_shape}, .noise = 0.25};
  }

  unmix_slot as_floats(void* llr) const {
    return {.symbols = kSymbols,
            .subcarriers = kSubcarriers,
            .y = unmix_interleaved(y.data(), UNMIX_FLOAT32, kSymbols, kSubcarriers, y_shape[2], 1),
            .h = unmix_interleaved(h.data(), UNMIX_FLOAT32, h_shape[0], kSubcarriers, h_shape[2],
                                   h_shape[3]),
            .noise = 0.25,
            .noise_diag = nullptr,
            .llr = llr,
            .status = nullptr};
  }

  Shape y_shape, h_shape;
  std::vector<Complex> y, h;
};

unmix_config config_of(int antennas, int layers, int bits, unmix_method method) {
  return {antennas, layers, bits, method, UNMIX_APP, 0, 0, UNMIX_POSITIVE_IS_ONE};
}

Handle create(const unmix_config& config) {
  return {unmix_detector_create(&config, nullptr, 0), unmix_detector_destroy};
}

/// The workspace is dirty and misaligned, and AddressSanitizer watches its end.
unmix_result run(const Handle& detector, const unmix_slot& slot) {
  std::vector<std::uint8_t> workspace(unmix_workspace_size(detector.get()) + 1, 0xFF);
  return unmix_detect(detector.get(), &slot, workspace.data() + 1, workspace.size() - 1);
}

UNMIX_TEST_ON_EVERY_ISA(CInterface);

TEST_P(CInterface, EveryLayoutAndTypeGivesTheBitsOfTheDetector) {
  for (const auto& [antennas, layers, h_symbols] : {std::tuple{4, 2, 1}, {3, 1, 5}, {9, 3, 1}}) {
    const Slot slot(antennas, layers, h_symbols);
    const auto expected =
        detect(slot.problem(), Constellation::named("16qam"), {.method = DetectMethod::kLmmse}).llr;
    const Handle detector = create(config_of(antennas, layers, 4, UNMIX_LMMSE));
    for (const auto type : {UNMIX_FLOAT32, UNMIX_BFLOAT16, UNMIX_INT16}) {
      for (const int form : {0, 1, 2, 3}) {
        const Samples y(slot.y, slot.y_shape, type, form % 2 == 1, form >= 2);
        const Samples h(slot.h, slot.h_shape, type, form % 2 == 1, form >= 2);
        std::vector<float> llr(expected.size());
        unmix_slot call = slot.as_floats(llr.data());
        call.y = y.layout;
        call.h = h.layout;
        EXPECT_EQ(run(detector, call), UNMIX_OK);
        EXPECT_EQ(llr, expected) << "type " << type << ", form " << form;
      }
    }
  }
}

TEST_P(CInterface, LlrsOfEitherSignAndType) {
  const Slot slot(3, 3);
  const std::vector<float> variances = {0.1F, 0.2F, 0.02F};
  DetectProblem problem = slot.problem();
  problem.noise = {};
  problem.noise_diag = {variances.data(), {3}};
  const auto expected = detect(problem, Constellation::named("64qam"), {.effort = 2}).llr;
  unmix_config config = config_of(3, 3, 6, UNMIX_AUTO);
  config.effort = 2;
  config.llr_sign = UNMIX_POSITIVE_IS_ZERO;
  std::vector<float> whole(expected.size());
  std::vector<std::int8_t> bytes(expected.size());
  unmix_slot call = slot.as_floats(whole.data());
  call.noise_diag = variances.data();
  EXPECT_EQ(run(create(config), call), UNMIX_OK);
  config.llr_step = 0.125;
  call.llr = bytes.data();
  EXPECT_EQ(run(create(config), call), UNMIX_OK);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(whole[i], -expected[i]);
    ASSERT_EQ(bytes[i], std::rint(std::clamp(-8 * expected[i], -127.0F, 127.0F)));
  }
}

TEST_P(CInterface, AHardSlotOnAFreshThreadAllocatesNothing) {
  Slot slot(3, 3);
  slot.h[0] = NAN;  // For the passes in double precision
  const Handle detector = create(config_of(3, 3, 2, UNMIX_AUTO));
  std::vector<std::byte> workspace(unmix_workspace_size(detector.get()));
  std::vector<float> llr(kSymbols * kSubcarriers * 6, 1);
  std::vector<std::uint8_t> status(kSymbols * kSubcarriers, 9);
  unmix_slot call = slot.as_floats(llr.data());
  call.status = status.data();
  std::thread([&] {
    const unmix_result result =
        unmix_detect(detector.get(), &call, workspace.data(), workspace.size());
    EXPECT_EQ(allocations(), 0);
    EXPECT_EQ(result, UNMIX_SOME_FAILED);
  }).join();
  EXPECT_EQ(std::ranges::count(status, UNMIX_STATUS_OK), kSymbols * (kSubcarriers - 1));
  EXPECT_EQ(status[kSubcarriers], UNMIX_STATUS_INVALID_INPUT);
  EXPECT_EQ(llr[0], 0);
}

TEST_P(CInterface, WrongCallsReturnTheirCause) {
  const auto refusal = [](const unmix_config& config) {
    char error[200] = "";
    EXPECT_EQ(unmix_detector_create(&config, error, sizeof(error)), nullptr);
    return std::string(error);
  };
  EXPECT_NE(refusal(config_of(2, 2, 3, UNMIX_AUTO)).find("bits_per_symbol is 3"),
            std::string::npos);
  EXPECT_NE(refusal(config_of(2, 3, 2, UNMIX_ZF)).find("as many antennas"), std::string::npos);
  EXPECT_NE(refusal(config_of(0, 1, 2, UNMIX_ZF)).find("antennas is 0"), std::string::npos);

  const Slot slot(2, 1);
  const Handle detector = create(config_of(2, 1, 2, UNMIX_ZF));
  std::vector<float> llr(kSymbols * kSubcarriers * 2);
  unmix_slot call = slot.as_floats(llr.data());
  EXPECT_EQ(unmix_detect(detector.get(), &call, llr.data(), 10), UNMIX_ERROR_WORKSPACE);
  call.noise = -3;
  EXPECT_EQ(run(detector, call), UNMIX_ERROR_NOISE);
  call.llr = nullptr;
  EXPECT_EQ(run(detector, call), UNMIX_ERROR_NULL_POINTER);
}

}  // namespace
