// Recovers 4 spikes among 256 samples from a third of their DCT, with nothing to tune.
#include <unmix/recover.h>

#include <iostream>
#include <random>

int main() {
  std::mt19937 random(1);
  std::vector<std::uint8_t> mask(256);
  for (std::uint8_t& measured : mask) measured = random() % 3 == 0 ? 1 : 0;
  const unmix::Operator a(
      unmix::Sampling{.transform = unmix::Transform::kDct, .shape = {256}, .mask = mask});

  std::vector<double> x(256);
  x[10] = x[77] = x[150] = x[201] = 1;
  std::vector<double> y;
  for (const auto& value : a.apply({x.data(), {256}})) y.push_back(value.real());

  const auto result = unmix::recover<double>({.y = {y.data(), {y.size()}}}, a);
  std::cout << "x[77] = " << result.x[77] << " after " << result.iterations[0] << " iterations\n";
  return std::abs(result.x[77] - 1) < 1e-6 ? 0 : 1;
}
