// Trains a small network, saves it, and runs it from the file, as a deployed program would.
#include <unmix/unfolded.h>

#include <iostream>
#include <random>

int main() {
  constexpr std::size_t kRows = 40;
  constexpr std::size_t kColumns = 64;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> a(kRows * kColumns);
  for (float& entry : a) entry = normal(random);

  unmix::Unfolded network(unmix::Operator(unmix::ArrayView(a.data(), {kRows, kColumns})),
                          {.kind = unmix::NetworkKind::kVamp, .layers = 8});
  network.fit({.prior = unmix::Mixture::bernoulli_gaussian(0.1), .snr_db = 40});
  network.save("network.safetensors");

  std::vector<float> y(kRows);
  for (std::size_t m = 0; m < kRows; ++m) y[m] = a[m * kColumns + 5] - 2 * a[m * kColumns + 9];
  std::vector<float> x(kColumns);
  unmix::Status status{};
  unmix::Unfolded::load("network.safetensors").predict<float>({y.data(), {kRows}}, x, {&status, 1});
  std::cout << "x[5] = " << x[5] << ", x[9] = " << x[9] << '\n';
  return std::abs(x[9] + 2) < 0.01 ? 0 : 1;
}
