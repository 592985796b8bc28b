#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "core/isa.h"

namespace unmix::bench {

using Arguments = std::vector<std::string>;

/// The shortest time of `work`, in seconds, over a third of a second of runs.
template <class Work>
double best_time(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(330);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (Clock::time_point start = Clock::now(); start < end; start = Clock::now()) {
    work();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return best.count();
}

/// Runs independent fused multiply-adds on registers, and returns the floating-point operations.
template <Isa kIsa>
double saturate_fma_units(IsaTag<kIsa>);

void detection(const Arguments& arguments);
void separation(const Arguments& arguments);
/// Prints the seconds of one job at its defaults, on the inputs in a folder.
void job(const Arguments& arguments);

}  // namespace unmix::bench
