#include "detect/validate.h"

#include "core/checks.h"
#include "detect/tile.h"

namespace unmix::detection {
namespace {

constexpr std::size_t kMaxMlBits = 24;
constexpr std::array<const char*, kResult> kNames = {
    "y", "h", "noise", "noise_diag", "noise_cov", "h_error", "prior_llr"};

bool ends_with(const ArrayView& array, std::ptrdiff_t rows, std::ptrdiff_t columns) {
  return array.rank() >= 2 && array.shape().from_end(2) == rows &&
         array.shape().from_end(1) == columns;
}

void check_sizes(const DetectProblem& problem) {
  const Shape& y = problem.y.shape();
  const Shape& h = problem.h.shape();
  if (y.rank() < 1) refuse("y has shape ", y, "; it must be [..., M], for M antennas");
  if (h.rank() < 2) refuse("h has shape ", h, "; it must be [..., M, K], antennas by streams");
  if (y.from_end(1) != h.from_end(2)) {
    const char* hint = y.from_end(1) == h.from_end(1) ? " (swap the last two axes of h?)"
                       : y.rank() > 1 && y.from_end(2) == h.from_end(2)
                           ? " (does y hold its vectors as columns?)"
                           : "";
    refuse("y has shape ", y, " and h has shape ", h,
           "; they must be [..., M] and [..., M, K] with the same M", hint);
  }
  const auto antennas = static_cast<std::size_t>(h.from_end(2));
  const auto streams = static_cast<std::size_t>(h.from_end(1));
  if (antennas < 1 || antennas > DetectProblem::kMaxAntennas || streams < 1 ||
      streams > DetectProblem::kMaxStreams) {
    refuse("h has shape ", h, "; [..., M, K] allows 1 to ", DetectProblem::kMaxAntennas,
           " antennas and 1 to ", DetectProblem::kMaxStreams, " streams");
  }
}

void check_noise(const DetectProblem& problem) {
  const std::ptrdiff_t antennas = problem.h.shape().from_end(2);
  const int given =
      (problem.noise ? 1 : 0) + (problem.noise_diag ? 1 : 0) + (problem.noise_cov ? 1 : 0);
  if (given != 1) {
    refuse("give either noise, noise_diag or noise_cov; ",
           given == 0 ? "neither was" : "more than one was", " given");
  }
  if (problem.noise) {
    check_variance(problem.noise, "noise");
  } else if (problem.noise_diag) {
    if (problem.noise_diag.rank() < 1 || problem.noise_diag.shape().from_end(1) != antennas) {
      refuse("noise_diag has shape ", problem.noise_diag.shape(), "; it must be [..., ", antennas,
             "], a variance for each antenna");
    }
    check_variance(problem.noise_diag, "noise_diag");
  } else if (!ends_with(problem.noise_cov, antennas, antennas)) {
    refuse("noise_cov has shape ", problem.noise_cov.shape(), "; it must be [..., ", antennas, ", ",
           antennas, "]");
  }
  if (!problem.h_error) return;
  check_variance(problem.h_error, "h_error");
  const auto joint = broadcast(problem.h_error.shape(), problem.h.shape());
  if (!joint || joint->from_end(2) != antennas ||
      joint->from_end(1) != problem.h.shape().from_end(1)) {
    refuse("h_error has shape ", problem.h_error.shape(), "; it must broadcast to the shape of h, ",
           problem.h.shape());
  }
}

void check_symbols(const Plan& plan, const DetectProblem& problem) {
  const std::ptrdiff_t antennas = problem.h.shape().from_end(2);
  const std::ptrdiff_t streams = problem.h.shape().from_end(1);
  const std::ptrdiff_t modulations = std::ssize(plan.table_of_stream);
  if (modulations != 1 && modulations != streams) {
    refuse("modulation lists ", modulations, " constellations, but h has ", streams, " streams");
  }
  if (plan.method == DetectMethod::kZf && antennas < streams) {
    refuse("method 'zf' needs at least as many antennas as streams, but h has ", antennas,
           " antennas and ", streams, " streams; 'ep' and 'lmmse' do not");
  }
  if (plan.method == DetectMethod::kMl) {
    if (const std::size_t bits = plan.bits_per_vector(streams); bits > kMaxMlBits) {
      refuse("method 'ml' would visit 2^", bits, " candidates a vector, and its limit is 2^",
             kMaxMlBits, "; use 'ep'");
    }
  }
  if (!problem.prior_llr) return;
  if (is_complex(problem.prior_llr.type())) refuse("prior_llr is complex; it must be real");
  if (!ends_with(problem.prior_llr, streams, static_cast<std::ptrdiff_t>(plan.bits_per_symbol))) {
    refuse("prior_llr has shape ", problem.prior_llr.shape(), "; it must be [..., ", streams, ", ",
           plan.bits_per_symbol, "], streams by bits a symbol");
  }
}

Shape batch_shape(const DetectProblem& problem) {
  const auto inputs = inputs_of(problem);
  Shape batch = problem.y.shape().without_last(1);
  for (std::size_t operand = kH; operand < inputs.size(); ++operand) {
    const Shape& shape = inputs[operand]->shape();
    if (shape.rank() <= kOwnAxes[operand]) continue;
    const Shape leading = shape.without_last(kOwnAxes[operand]);
    const auto joint = broadcast(batch, leading);
    if (!joint) {
      refuse(kNames[operand], " has shape ", shape, ": its batch ", leading,
             " does not broadcast with the batch ", batch, " of y, which has shape ",
             problem.y.shape());
    }
    batch = *joint;
  }
  return batch;
}

}  // namespace

DetectionShape validate(const Plan& plan, const DetectProblem& problem) {
  check_sizes(problem);
  check_noise(problem);
  check_symbols(plan, problem);
  return {.batch = batch_shape(problem),
          .streams = static_cast<std::size_t>(problem.h.shape().from_end(1)),
          .bits_per_symbol = plan.bits_per_symbol};
}

}  // namespace unmix::detection
