// The boundary between the driver and the kernels, which are compiled per instruction set.
#pragma once

#include <variant>

#include "core/scratch.h"
#include "detect/plan.h"
#include "detect/queue.h"

namespace unmix::detection {

/// One checked call.
struct Job {
  const Plan& plan;
  std::size_t antennas;
  std::size_t streams;
  bool shares_channels;
  /// The samples, the channel and the symbols are real, and so is the noise. The kernels take that
  /// as the real part of circular noise of twice the variance.
  bool is_real;
  std::array<MatrixLayout, kResult> inputs;
  std::variant<DetectionSpans<float>, DetectionSpans<double>> out;
  bool negates_llrs = false;
  bool status_is_preset = false;  ///< To `kOk`, so that only failures need writing
  Effort effort = {};             ///< The pass under way; at first, the first

  /// The complex samples in a vector, of which a real sample is half.
  constexpr double complex_samples() const {
    return static_cast<double>(antennas) / (is_real ? 2 : 1);
  }
};

/// Each solves the queue in precision `T`, by `job.effort`. With an empty queue it only takes its
/// scratch memory.
template <class T, Isa kIsa>
struct Kernels {
  static void equalise(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch);
  static void pass_messages(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch);
  static void enumerate(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch);
  static void search(const Job& job, Queue& queue, Leftovers& left, Scratch& scratch);
};

}  // namespace unmix::detection
