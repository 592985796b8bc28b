// The boundary between the driver and the kernels, which are compiled per instruction set.
#pragma once

#include <span>
#include <variant>

#include "core/broadcast.h"
#include "core/isa.h"
#include "detect/batch.h"
#include "detect/plan.h"

namespace unmix::detection {

/// One checked call.
struct Job {
  const Plan& plan;
  std::size_t antennas;
  std::size_t streams;
  bool shares_channels;
  std::array<MatrixLayout, kResult> inputs;
  std::variant<DetectionSpans<float>, DetectionSpans<double>> out;
  Effort effort = {};
};

/// Solves whole blocks of problems in precision `T`. Those left in doubt, or that single precision
/// cannot do justice to, are moved to the front of `places`; the number of them is returned.
template <class T, Isa kIsa>
std::size_t solve_blocks(IsaTag<kIsa>, const Job& job, std::span<Place> places);

}  // namespace unmix::detection
