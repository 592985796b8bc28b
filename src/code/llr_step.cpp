#include "code/llr_step.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace unmix::code {
namespace {

/// At rate R, blocks begin to decode where a bit holds about R + kMargin R (1 - R) of information.
constexpr double kMargin = 0.35;
constexpr std::size_t kSizes = 129;  ///< Of an int8, from 0 to 128

/// The information in a bit whose LLR has this size, which is one less the binary entropy of its
/// probability. This curve is within 0.01 of that, and vectorises.
float information(float size) {
  const float root = 1 / (1 + size * size * 0.06F);
  return 1 - root * root * root;
}

}  // namespace

double estimate_llr_step(std::span<const std::int8_t> llr, std::size_t k) {
  // A thousand samples are enough. A stride of 7 meets each bit of a symbol equally often.
  const std::size_t stride = llr.size() > 7000 ? 7 : 1;
  std::array<std::uint32_t, kSizes> histogram{};
  std::size_t samples = 0;
  for (std::size_t i = 0; i < llr.size(); i += stride, ++samples) ++histogram[std::abs(llr[i])];

  const double rate = static_cast<double>(k) / static_cast<double>(llr.size());
  const double wanted = (rate + kMargin * rate * (1 - rate)) * static_cast<double>(samples);
  // Bisection on a logarithmic scale finds the step to 2%.
  double low = 0x1p-9;
  double high = 0x1p3;
  for (int halving = 0; halving < 8; ++halving) {
    const auto step = static_cast<float>(std::sqrt(low * high));
    std::array<float, kSizes> terms;
    for (int size = 0; size < static_cast<int>(kSizes); ++size)
      terms[size] = static_cast<float>(static_cast<int>(histogram[size])) *
                    information(step * static_cast<float>(size));
    (std::reduce(terms.begin(), terms.end()) < wanted ? low : high) = step;
  }
  return std::sqrt(low * high);
}

}  // namespace unmix::code
