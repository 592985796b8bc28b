#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <random>
#include <string>
#include <vector>

#include "unmix/execution.h"

/// A fixture whose tests run once on each instruction set that this machine has.
class OnEveryIsa : public testing::TestWithParam<std::string> {
  void SetUp() override { unmix::set_instruction_set(GetParam()); }
};

#define UNMIX_TEST_ON_EVERY_ISA(Suite)                                            \
  class Suite : public OnEveryIsa {};                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(unmix::instruction_sets()), \
                           [](const auto& test) { return test.param; })

/// Independent Gaussians of unit mean energy, real or complex.
template <class E>
std::vector<E> gaussians(std::size_t count, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::vector<E> values(count);
  for (E& value : values) {
    if constexpr (std::is_floating_point_v<E>) {
      value = static_cast<E>(normal(random));
    } else {
      value = E(std::complex{normal(random), normal(random)} / std::sqrt(2.0));
    }
  }
  return values;
}
