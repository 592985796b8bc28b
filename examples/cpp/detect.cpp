// Detects two QPSK streams at three antennas, with a detector that is kept for further calls.
#include <unmix/detect.h>

#include <complex>
#include <iostream>
#include <vector>

int main() {
  using Complex = std::complex<float>;
  const unmix::Constellation qpsk = unmix::Constellation::named("qpsk");
  const std::vector<Complex> h = {{1, 0}, {0.5F, 0.2F}, {0, -0.7F}, {1, 0}, {0.3F, 0.3F}, {0, 1}};
  const std::vector<int> sent = {2, 1};
  std::vector<Complex> y(3);
  for (std::size_t m = 0; m < 3; ++m) {
    for (std::size_t k = 0; k < 2; ++k) y[m] += h[2 * m + k] * Complex(qpsk.points()[sent[k]]);
  }

  const unmix::Detector detector({qpsk});
  unmix::Detection<float> result;
  detector.run({.y = {y.data(), {3}}, .h = {h.data(), {3, 2}}, .noise = 0.1}, result);

  std::cout << "LLRs:";
  for (const float llr : result.llr) std::cout << ' ' << llr;
  std::cout << '\n';
  return result.symbols == sent ? 0 : 1;
}
