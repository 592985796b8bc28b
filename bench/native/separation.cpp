#include <itpp/itsignal.h>

#include <iostream>

#include "bench.h"
#include "unmix/separate.h"

namespace unmix::bench {

/// Prints the seconds a fit of unmix and of IT++, on uniform sources.
void separation(const Arguments& arguments) {
  const int channels = std::stoi(arguments.at(0));
  const int samples = std::stoi(arguments.at(1));
  const itpp::mat mixed = itpp::randn(channels, channels) * itpp::randu(channels, samples);
  std::cout << best_time([&] {
    separate({mixed._data(), {samples, channels}}, {}, {.threads = 1});
  }) << ' ';
  std::cout << best_time([&] {
    itpp::Fast_ICA peer(mixed);
    peer.set_approach(FICA_APPROACH_SYMM);
    peer.set_non_linearity(FICA_NONLIN_TANH);
    peer.separate();
  }) << '\n';
}

}  // namespace unmix::bench
