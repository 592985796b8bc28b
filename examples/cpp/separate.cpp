// Separates a sine from a sawtooth.
#include <unmix/separate.h>

#include <cmath>
#include <iostream>

int main() {
  constexpr int kSamples = 2000;
  std::vector<double> mixed;
  for (int t = 0; t < kSamples; ++t) {
    const double sine = std::sin(t / 2.1);
    const double sawtooth = std::fmod(t / 17.3, 1);
    mixed.insert(mixed.end(), {sine + sawtooth, sine - 2 * sawtooth});
  }
  const unmix::ArrayView data(mixed.data(), {kSamples, 2});
  const unmix::Separation found = unmix::separate(data);
  std::cout << "After " << found.iterations << " iterations the sources start at "
            << found.sources(data)[0].real() << '\n';
  return found.converged ? 0 : 1;
}
