#include "unmix/code.h"

#include <algorithm>
#include <memory>

#include "allocations.h"
#include "support.h"
#include "unmix/unmix.h"

namespace {

using namespace unmix;
using Bytes = std::vector<std::uint8_t>;
using CodeHandle = std::unique_ptr<unmix_ldpc, decltype(&unmix_ldpc_destroy)>;

UNMIX_TEST_ON_EVERY_ISA(Code);

/// Random messages, sent with noise that turns about one bit in fifty.
struct Blocks {
  Blocks(const Ldpc& code, std::size_t count)
      : messages(count * code.k()), codewords(count * code.length()) {
    std::mt19937 random(1);
    std::ranges::generate(messages, [&] { return random() % 2; });
    code.encode(messages, codewords);
    llr = gaussians<float>(codewords.size(), random);
    for (std::size_t i = 0; i < llr.size(); ++i)
      llr[i] = 4 * llr[i] + (codewords[i] != 0 ? 8.F : -8.F);
  }

  Bytes messages;
  Bytes codewords;
  std::vector<float> llr;
};

TEST_P(Code, MessagesComeBackAtAwkwardSizes) {
  for (const Ldpc& code :
       {Ldpc(12, 60), Ldpc(41, 126, {6}), Ldpc(193, 2000, {10}), Ldpc(330, 660, {4}),
        Ldpc(700, 1200, {.bits_per_symbol = 3, .base_graph = 1, .redundancy_versions = {0, 3}}),
        Ldpc(1300, 2400, {8})}) {
    const Blocks sent(code, 5);
    Bytes bits(sent.messages.size());
    std::vector<float> extrinsic(sent.llr.size());
    std::vector<Status> status(5);
    std::vector<std::int16_t> state(5 * code.state_size());
    EXPECT_EQ(
        code.decode<float>(
            sent.llr, {.bits = bits, .extrinsic = extrinsic, .status = status, .state = state}),
        0);
    EXPECT_EQ(bits, sent.messages) << code.k();
  }
}

TEST_P(Code, ArraysOfTheWrongSizeAreRefused) {
  const Ldpc code(40, 120);
  Bytes bytes(100);
  std::vector<Status> status(1);
  EXPECT_THROW(code.encode(bytes, bytes), std::invalid_argument);
  EXPECT_THROW(code.decode<float>(std::vector<float>(120), {.bits = bytes, .status = status}),
               std::invalid_argument);
  EXPECT_THROW(code.decode<float>(std::vector<float>(120), {}), std::invalid_argument);
}

TEST_P(Code, TheCInterfaceAgreesAndAllocatesNothing) {
  constexpr std::size_t kCount = 7;
  const Ldpc twin(100, 240, {.bits_per_symbol = 4, .redundancy_versions = {0, 2}});
  const Blocks sent(twin, kCount);
  std::vector<std::int8_t> counts(sent.llr.size()), expected(counts.size()), found(counts.size());
  std::ranges::transform(sent.llr, counts.begin(), [](float llr) { return std::lround(llr * 2); });
  std::vector<Status> status(kCount);
  twin.decode<std::int8_t>(counts, {.extrinsic = expected, .status = status});
  std::ranges::transform(counts, counts.begin(), std::negate());
  std::ranges::transform(expected, expected.begin(), std::negate());

  const unmix_ldpc_config config{
      100, 240, 4, 0, 0, 1, {2}, 0, UNMIX_LLR_INT8, 0, UNMIX_POSITIVE_IS_ZERO};
  const CodeHandle code(unmix_ldpc_create(&config, nullptr, 0), unmix_ldpc_destroy);
  const std::size_t size = unmix_ldpc_workspace_size(code.get());
  Bytes workspace(size + 1), bits(sent.messages.size()), codewords(sent.codewords.size());
  const unmix_blocks blocks{kCount, counts.data(), bits.data(), found.data(), nullptr, nullptr};
  const std::size_t before = allocations();
  const unmix_result decoded = unmix_ldpc_decode(code.get(), &blocks, &workspace[1], size);
  const unmix_result encoded =
      unmix_ldpc_encode(code.get(), bits.data(), kCount, codewords.data(), &workspace[1], size);
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(decoded, UNMIX_OK);
  EXPECT_EQ(encoded, UNMIX_OK);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(codewords, sent.codewords);

  std::ranges::fill(counts, 0);
  EXPECT_EQ(unmix_ldpc_decode(code.get(), &blocks, workspace.data(), size), UNMIX_SOME_FAILED);
  EXPECT_EQ(unmix_ldpc_decode(code.get(), &blocks, workspace.data(), size - 1),
            UNMIX_ERROR_WORKSPACE);
  EXPECT_EQ(unmix_ldpc_decode(code.get(), nullptr, workspace.data(), size),
            UNMIX_ERROR_NULL_POINTER);
  bits[5] = 2;
  EXPECT_EQ(unmix_ldpc_encode(code.get(), bits.data(), 1, codewords.data(), workspace.data(), size),
            UNMIX_ERROR_NOT_BITS);
}

TEST(CodeFromC, AWrongSizeIsNamed) {
  unmix_ldpc_config config{};
  config.k = 9000;
  char error[99];
  EXPECT_EQ(unmix_ldpc_create(&config, error, sizeof(error)), nullptr);
  EXPECT_STREQ(error, "k is 9000; a code block has 12 to 8448 bits");
}

}  // namespace
