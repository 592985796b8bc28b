#include <itpp/itcomm.h>

#include <iostream>

#include "bench.h"
#include "unmix/detect.h"

namespace unmix::bench {

/// Prints the seconds a vector of unmix in single precision and, for ZF and ML, of IT++.
void detection(const Arguments& arguments) {
  const int antennas = std::stoi(arguments.at(0));
  const int streams = std::stoi(arguments.at(1));
  const int points = std::stoi(arguments.at(2));
  const std::string& name = arguments.at(3);
  const int count = name == "ml" ? 64 : 2048;
  const double noise = streams / 100.0;

  itpp::ND_UQAM peer(streams, points);
  const int bits = streams * itpp::levels2bits(points);
  std::vector<itpp::cmat> channels;
  std::vector<itpp::cvec> received;
  std::vector<std::complex<float>> h;
  std::vector<std::complex<float>> y;
  for (int i = 0; i < count; ++i) {
    channels.push_back(itpp::randn_c(antennas, streams));
    received.push_back(channels[i] * peer.modulate_bits(itpp::randb(bits)) +
                       std::sqrt(noise) * itpp::randn_c(antennas));
    for (int m = 0; m < antennas; ++m) {
      y.emplace_back(received[i](m));
      for (int k = 0; k < streams; ++k) h.emplace_back(channels[i](m, k));
    }
  }

  const DetectMethod method = name == "ml"   ? DetectMethod::kMl
                              : name == "zf" ? DetectMethod::kZf
                                             : DetectMethod::kEp;
  const Detector detector({Constellation::named(arguments.at(2) + "qam")}, {.method = method});
  const DetectProblem problem{.y = {y.data(), {count, antennas}},
                              .h = {h.data(), {count, antennas, streams}},
                              .noise = noise};
  std::vector<float> llr(static_cast<std::size_t>(count) * bits);
  std::vector<Status> status(count);
  const DetectionSpans<float> out{.llr = llr, .status = status};
  std::cout << best_time([&] { detector.run(problem, out, {.threads = 1}); }) / count;

  if (method != DetectMethod::kEp) {
    const itpp::QLLRvec priors = itpp::zeros_i(bits);
    itpp::QLLRvec posteriors;
    const auto peer_method =
        name == "ml" ? itpp::ND_UQAM::FULL_ENUM_LOGMAP : itpp::ND_UQAM::ZF_LOGMAP;
    const auto run_peer = [&] {
      for (int i = 0; i < count; ++i) {
        peer.demodulate_soft_bits(received[i], channels[i], noise, priors, posteriors, peer_method);
      }
    };
    std::cout << ' ' << best_time(run_peer) / count;
  }
  std::cout << '\n';
}

}  // namespace unmix::bench
