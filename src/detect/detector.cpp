// The driver: checks a call, cuts it into tasks and hands them to the kernels.
#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/refuse.h"
#include "core/scratch.h"
#include "detect/device/streaming.h"
#include "detect/outputs.h"
#include "detect/validate.h"
#include "unmix/detect.h"

namespace unmix {
namespace {

using namespace detection;

constexpr std::size_t kMaxBlocksATask = 128;
constexpr std::size_t kMostBitsExact = 12;

std::array<MatrixLayout, kResult> layouts_of(const DetectProblem& problem, std::size_t antennas,
                                             const DetectionShape& shape) {
  return {matrix_layout(problem.y, 1, 1, antennas),
          matrix_layout(problem.h, 2, antennas, shape.streams),
          matrix_layout(problem.noise, 0, 1, 1),
          matrix_layout(problem.noise_cov, 2, antennas, antennas),
          matrix_layout(problem.h_error, 2, antennas, shape.streams),
          matrix_layout(problem.prior_llr, 2, shape.streams, shape.bits_per_symbol)};
}

/// A rough count of the vector operations in a block, leaving out what a shared channel saves.
double block_cost(const Job& job) {
  const auto m = static_cast<double>(job.antennas);
  const auto k = static_cast<double>(job.streams);
  if (job.plan.method == DetectMethod::kMl) {
    return std::exp2(bits_per_vector(job.plan, job.streams)) * 40 + 4 * m * k;
  }
  const double scalar_step =
      40 * k *
      std::exp2(static_cast<double>(job.plan.bits_per_symbol) / (job.plan.all_on_axes ? 2 : 1));
  return 2 * m * k * k + job.plan.iterations * (3 * k * k * k + scalar_step);
}

/// Tasks of about 0.2 ms hide the cost of waking a thread. Each sets up its channels anew, so
/// they are longer where channels are shared or problems regrouped,
/// but never so long that Ctrl-C lags.
std::size_t blocks_a_task(const Job& job) {
  const double operations =
      job.shares_channels || job.plan.method == DetectMethod::kAuto ? 2e7 : 1e6;
  return static_cast<std::size_t>(
      std::clamp<double>(operations / block_cost(job), 1, kMaxBlocksATask));
}

/// Solves the first `count` places, regrouped into full blocks, and returns how many are left.
template <class T>
std::size_t solve(Isa isa, const Job& job, std::span<Place> places, std::size_t count) {
  if (count == 0) return 0;
  const std::span<Place> whole = places.first(round_up(count, vector_bytes(isa) / sizeof(T)));
  std::ranges::fill(whole.subspan(count), places[count - 1]);
  return dispatch(isa, [&](auto tag) { return solve_blocks<T>(tag, job, whole); });
}

/// Returns how many problems the last pass leaves for double precision.
template <class T>
std::size_t run_passes(Isa isa, Job job, std::span<Place> places, std::size_t count) {
  for (const Effort& effort : job.plan.efforts(job.antennas, job.streams)) {
    job.effort = effort;
    count = solve<T>(isa, job, places, count);
    if (effort.last) break;
  }
  return count;
}

template <class T>
void run_task(Isa isa, const Job& job, const Batch& batch, std::size_t first, std::size_t blocks) {
  Scratch scratch;
  const std::size_t count = blocks * vector_bytes(isa) / sizeof(T);
  const std::span<Place> places(scratch.take<Place>(count), count);
  batch.fill(first, places);
  run_passes<double>(isa, job, places, run_passes<T>(isa, job, places, count));
}

template <class Element>
void check_output(const char* name, std::span<Element> output, std::size_t size,
                  const ArrayView& prior) {
  if (!output.empty() && output.size() != size) {
    refuse("the output ", name, " has ", output.size(), " elements; it needs ", size);
  }
  const auto bytes = std::as_bytes(output);
  const std::less<> before;
  if (!before(prior.data(), bytes.data()) && before(prior.data(), bytes.data() + bytes.size())) {
    refuse("prior_llr lies in the output ", name, "; pass a copy");
  }
}

}  // namespace

Detector::Detector(const std::vector<Constellation>& modulation, const DetectOptions& options)
    : plan_(std::make_shared<const Plan>(modulation, options)) {
  if (!plan_->cannot_search) return;
  DetectOptions exact = options;
  exact.method = DetectMethod::kMl;
  exact_ = std::make_shared<const Plan>(modulation, exact);
}

DetectionShape Detector::result_shape(const DetectProblem& problem) const {
  return validate(*plan_, problem);
}

template <Precision T>
std::size_t Detector::run(const DetectProblem& problem, const DetectionSpans<T>& out,
                          const Execution& execution) const {
  const DetectionShape shape = result_shape(problem);
  const std::size_t problems = shape.batch.elements();
  for_each_output(shape, out, out, [&](const char* name, std::size_t size, auto output, auto) {
    check_output(name, output, size, problem.prior_llr);
  });
  if (out.status.size() != problems) refuse("the output status is required");

  const Isa isa = active_isa();
  const Batch batch(problem, shape.batch, vector_bytes(isa) / sizeof(T));
  const auto antennas = static_cast<std::size_t>(problem.y.shape().from_end(1));
  const bool exact = exact_ && bits_per_vector(*plan_, shape.streams) <= kMostBitsExact;
  const Job job{.plan = exact ? *exact_ : *plan_,
                .antennas = antennas,
                .streams = shape.streams,
                .shares_channels = batch.shares_channels(),
                .inputs = layouts_of(problem, antennas, shape),
                .out = out};
  if (plan_->device == Device::kCuda) {
    solve_on_device<T>(job, problem, shape.batch, execution);
  } else {
    const std::size_t step = blocks_a_task(job);
    const auto task = [&](std::size_t index) {
      run_task<T>(isa, job, batch, index * step, std::min(step, batch.blocks() - index * step));
    };
    run_tasks(divide_up(batch.blocks(), step), problems, execution, std::cref(task));
  }
  return problems - static_cast<std::size_t>(std::ranges::count(out.status, Status::kOk));
}

template <Precision T>
std::size_t Detector::run(const DetectProblem& problem, Detection<T>& out,
                          const Execution& execution) const {
  out.shape = result_shape(problem);
  DetectionSpans<T> spans;
  for_each_output(out.shape, out, spans,
                  [&](const char* name, std::size_t size, auto& owned, auto& span) {
                    check_output(name, std::span(owned), owned.size(), problem.prior_llr);
                    owned.resize(size);
                    span = owned;
                  });
  return run(problem, spans, execution);
}

template std::size_t Detector::run(const DetectProblem&, const DetectionSpans<float>&,
                                   const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, const DetectionSpans<double>&,
                                   const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, Detection<float>&, const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, Detection<double>&,
                                   const Execution&) const;

}  // namespace unmix
